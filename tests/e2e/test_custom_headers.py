"""An LLM gateway with Anthropic's own API gets the user's custom headers, from the host."""
import pytest

KEY = "made-up-team-key"


@pytest.mark.parametrize("exported", [True, False], ids=["key-on-the-host", "key-inside"])
def test_custom_headers_go_to_the_base_url_alone(lab, exported):
    lab.serve("llm.example", lab.model)
    lab.env["INDEX"] = "made-up-other-secret"
    lab.configure({"credentials": {"api.anthropic.com": {"env": "INDEX"}}})
    said = lab.sh('curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" -d {} '
                  '"$ANTHROPIC_BASE_URL/v1/messages" --next https://api.anthropic.com/api/hello; '
                  "env", *([] if exported else ["-e", "ANTHROPIC_API_KEY"]),
                  env={"ANTHROPIC_BASE_URL": "https://llm.example",
                       "ANTHROPIC_CUSTOM_HEADERS": f"X-Team-Key: {KEY}"}).ok()
    assert KEY not in said
    assert [request.headers["X-Team-Key"] for request in lab.model.requests] == [KEY, None]
    assert lab.model.requests[0].headers["x-api-key"] == lab.api_key
