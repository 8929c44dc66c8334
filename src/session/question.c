#include "session/question.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/text.h"
#include "session/notice.h"

enum {
    ID_DIGITS = 8,
    AWAY_CHECK_MS = 1000,
    /* Claude Code shows a line for 5 s, and ignores the same one meanwhile. */
    REMINDER_MS = 3000,
};

static const char *const kind_names[] = {
    [QUESTION_PUSH] = "push",   [QUESTION_API] = "api",   [QUESTION_SIGN_IN] = "sign-in",
    [QUESTION_FILES] = "files", [QUESTION_HOST] = "host",
};

bool question_can_ask(const struct session *session)
{
    return session->attended || session->config->git.wait_unattended;
}

static void start_timeout(const struct question *question)
{
    loop_arm(question->expiry, question->session->config->git.approval_timeout * 1000);
}

/* Time does not run out on a user who is away, and one who comes back has all of it again. */
static void on_expiry(evutil_socket_t fd, short what, void *context)
{
    struct question *question = context;
    const bool was_overdue = question->overdue;

    (void)fd, (void)what;
    question->overdue = question->session->detached;
    if (question->overdue)
        loop_arm(question->expiry, AWAY_CHECK_MS);
    else if (was_overdue)
        start_timeout(question);
    else
        question->operations->expire(question->context);
}

char *question_announce(const struct question *question)
{
    const struct session *session = question->session;

    if (session->key && !session->detached)
        return xasprintf("%s waits for you; press %s to answer", question->title, session->key);
    return xasprintf("%s waits; %s: claude-sandbox approve %s", question->title,
                     session->detached ? "attach, or run" : "in another terminal, run",
                     question->id.hex);
}

/* Only the first in the list is shown, as there is room for one line. */
static void on_reminder(evutil_socket_t fd, short what, void *context)
{
    const struct question *question = context;
    const struct session *session = question->session;
    AUTO_FREE char *line = question_announce(question);

    (void)fd, (void)what;
    if (session->questions.first == question && !session->detached)
        notice_flash(session, line);
    loop_arm(question->reminder, REMINDER_MS);
}

static void note_change(const struct session *session)
{
    if (session->questions.changed)
        event_active(session->questions.changed, 0, 0);
}

void question_ask(struct session *session, struct question *question)
{
    struct question **place = &session->questions.first;

    while (*place && (*place)->kind <= question->kind)
        place = &(*place)->next;
    question->next = *place;
    *place = question;

    note_change(session);
    question->session = session;
    question->asked = clock_timestamp();
    if (!*question->id.hex)
        question->id = digest_random(ID_DIGITS);
    if (question->operations->expire) {
        question->expiry = loop_timer(session->loop, on_expiry, question);
        start_timeout(question);
    }
    if (question->operations->expire && session->spec.tty) {
        question->reminder = loop_timer(session->loop, on_reminder, question);
        loop_arm(question->reminder, 0);
    }
    if (question->repeats)
        return;
    AUTO_FREE char *line = question_announce(question);

    session_notify(session, "%s", line);
    /* The sender of a request is still waiting, so its hook would tell this too late. */
    if (!question->operations->expire)
        question->notice = notice_post(
            session, line, "The user has been asked about %s. You will be told the answer.",
            question->title);
}

void question_withdraw(struct question *question)
{
    if (!question->session)
        return;
    struct question **place = &question->session->questions.first;

    while (*place != question)
        place = &(*place)->next;
    *place = question->next;
    note_change(question->session);
    if (question->notice)
        notice_retract(question->session, question->notice);
    loop_forget(&question->expiry);
    loop_forget(&question->reminder);
    free(question->title);
    free(question->command);
    for (size_t i = 0; i < APPROVAL_CHOICE_COUNT; i++)
        free(question->choices[i]);
    *question = (struct question){0};
}

void question_save(const struct session *session, cJSON *reply, const char *key, const char *item)
{
    AUTO_FREE char *file = path_join(session->project->state, CONFIG_PROJECT_FILE);
    cJSON *save = json_set(reply, "save", cJSON_CreateObject());

    json_set_text(save, "repository", session->project->identity);
    json_set_text(save, "file", file);
    json_set_text(save, "key", key);
    json_set_text(save, "item", item);
}

size_t question_count(const struct session *session)
{
    size_t count = 0;

    for (const struct question *each = session->questions.first; each; each = each->next)
        count++;
    return count;
}

static int on_status(void *state, struct control_call *call, struct error *error)
{
    (void)error;
    json_set_integer(call->reply, "waiting", (int64_t)question_count(state));
    return 0;
}

static cJSON *to_json(const struct question *question)
{
    cJSON *object = cJSON_CreateObject();
    cJSON *choices = json_set(object, "choices", cJSON_CreateObject());

    json_set_text(object, "id", question->id.hex);
    json_set_text(object, "kind", kind_names[question->kind]);
    json_set_text(object, "title", question->title);
    json_set_text(object, "command", question->command);
    json_set_text(object, "asked", question->asked.text);
    json_set_flag(object, "blocking", question->operations->expire != NULL);
    json_set_flag(object, "writable", question->writable);
    json_set_flag(object, "needs_writes", question->needs_writes);
    for (enum approval_choice choice = APPROVAL_NO; choice < APPROVAL_CHOICE_COUNT; choice++)
        json_set_text(choices, approval_choice_name(choice), question->choices[choice]);
    return object;
}

static int on_waiting(void *state, struct control_call *call, struct error *error)
{
    const struct session *session = state;
    cJSON *list = json_set(call->reply, "questions", cJSON_CreateArray());

    (void)error;
    for (const struct question *each = session->questions.first; each; each = each->next)
        cJSON_AddItemToArray(list, to_json(each));
    return 0;
}

static struct question *find(const struct session *session, const struct control_call *call,
                             struct error *error)
{
    const char *id = json_text_or(call->request, "id", "");

    for (struct question *each = session->questions.first; each; each = each->next) {
        if (text_equal(each->id.hex, id))
            return each;
    }
    error_set(error, "request %s no longer waits; nothing was done", id);
    return NULL;
}

static int on_describe(void *state, struct control_call *call, struct error *error)
{
    const struct question *question = find(state, call, error);

    if (!question)
        return -1;
    question->operations->describe(question->context, call->reply);
    return 0;
}

static int check(const struct question *question, const struct approval_answer *answer,
                 struct error *error)
{
    if (!question->choices[answer->choice])
        return error_set(error, "%s cannot be approved for the %s; it still waits", question->title,
                         approval_choice_name(answer->choice));
    if (answer->choice == APPROVAL_NO)
        return 0;
    if (answer->writes && !question->writable)
        return error_set(error, "only a host can be opened for writes; %s still waits",
                         question->title);
    if (!answer->writes && question->needs_writes)
        return error_set(error, "this host is open for reading already; to let data out to it, "
                                "answer with writes (`approve --writes`)");
    return 0;
}

static bool record_answer(const struct question *question, const struct approval_answer *answer)
{
    cJSON *event = record_new("session", "answer");

    json_set_text(event, "id", question->id.hex);
    json_set_text(event, "kind", kind_names[question->kind]);
    json_set_text(event, "subject", question->title);
    json_set_text(event, "result", approval_choice_name(answer->choice));
    if (question->writable && answer->choice != APPROVAL_NO)
        json_set_text(event, "access", answer->writes ? "allow" : "read");
    json_set_text(event, "reason", answer->note);
    return session_record(question->session, event);
}

static char *word_answer(const struct question *question, const struct approval_answer *answer)
{
    struct buf words = {0};

    buf_printf(&words, "The user was asked about %s, and answered ", question->title);
    if (answer->choice == APPROVAL_NO)
        buf_add_text(&words, "no. Do not try it again, or look for a way round.");
    else
        buf_printf(&words, "yes: %s%s.", question->choices[answer->choice],
                   question->writable && !answer->writes ? ", for downloads only" : "");
    if (answer->note)
        buf_printf(&words, " Their note: %s", answer->note);
    return buf_take(&words);
}

static int on_answer(void *state, struct control_call *call, struct error *error)
{
    const struct approval_answer answer = approval_answer_from_json(call->request);
    const struct question *question = find(state, call, error);

    if (!question || check(question, &answer, error) < 0)
        return -1;
    AUTO_FREE char *words = word_answer(question, &answer);

    if (!record_answer(question, &answer))
        return error_set(error, "the session is stopping; nothing was done");
    if (question->operations->answer(question->context, &answer, call->reply, error) < 0)
        return -1;
    notice_post(state, NULL, "%s", words);
    return 0;
}

const struct control_verb question_verbs[] = {
    {"status", on_status},
    {"waiting", on_waiting},
    {"describe", on_describe},
    {"answer", on_answer},
    {0},
};
