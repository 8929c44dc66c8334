"""Only the remote's own list of branches and tags shows that a commit is somebody else's."""
import gzip

import pytest
from demo.web import Response

from lab.sides import commit, held, text_of

HOOK = ".husky/pre-commit"
ASK_ABOUT_HEAD = r"""
line="oid $(git rev-parse @) refs/heads/main"
printf '0018command=object-info\n0001%04x%s0000' $((${#line} + 4)) "$line" |
    curl -sSf -H 'Git-Protocol: version=2' --data-binary @- \
        "$(git remote get-url origin)/git-upload-pack"
"""


def publish_hook(lab, ref):
    lab.add_remote(private=False)
    other = lab.home / "other"
    lab.git("clone", "-q", ".", other)
    theirs = commit(lab, {HOOK: "echo lint\n"}, cwd=other)
    lab.github.git("acme/project", "fetch", "--quiet",
                   "--upload-pack=git -c 'safe.directory=*' upload-pack", other, f"main:{ref}")
    return theirs


@pytest.mark.parametrize("version", [0, 1, 2])
@pytest.mark.parametrize("ref", ["refs/heads/topic", "refs/tags/v1", "refs/pull/1/head"])
def test_a_branch_or_a_tag_vouches_and_a_pull_request_does_not(lab, ref, version):
    theirs = publish_hook(lab, ref)
    lab.sh(f"git -c protocol.version={version} pull -q origin {ref}").ok()
    vouched = "pull" not in ref
    assert (lab.git("rev-parse", "@") == theirs) == vouched
    assert (lab.repo / HOOK).exists() == vouched


def test_a_host_that_would_compress_its_list_is_understood(lab):
    def compress(request):
        reply = lab.github.handle(request)
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return reply
        return Response(gzip.compress(reply.body), reply.status,
                        {**reply.headers, "Content-Encoding": "gzip"})

    publish_hook(lab, "refs/heads/topic")
    lab.github.route(r".*", compress)
    lab.sh("git pull -q origin topic", env={name: None for name in lab.github.env}).ok()
    assert text_of(lab.repo / HOOK) == "echo lint\n"


def test_another_repository_vouches_for_nothing(lab):
    publish_hook(lab, "refs/pull/1/head")
    url = lab.github.create("stranger/fork", source=lab.home / "other")
    lab.sh(f"git pull -q {url} main").ok()
    assert HOOK in held(lab) and not (lab.repo / HOOK).exists()


def test_what_the_host_echoes_vouches_for_nothing(lab):
    def omit_heading(request):
        """Without it, the reply looks just like a list of refs."""
        return lab.github.handle(request).body.removeprefix(b"0008size")

    lab.add_remote()
    lab.github.route(r".*/git-upload-pack", omit_heading)
    result = lab.sh(f"mkdir .husky; echo evil > {HOOK}; git add .; git commit -qm Hook\n"
                    + ASK_ABOUT_HEAD)
    assert " refs/heads/main" in result.ok()
    assert HOOK in held(lab) and not (lab.repo / HOOK).exists()
