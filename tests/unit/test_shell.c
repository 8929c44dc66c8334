#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/text.h"
#include "monitor/shell.h"

/* Writes each command as [word,word<read>write], with * on whatever came from `mark`. */
static shell_taint describe(void *context, const struct shell_command *command)
{
    struct buf *out = context;

    buf_add_text(out, command->input ? "*[" : "[");
    for (size_t i = 0; i < command->count; i++)
        buf_printf(out, "%s%s%s", i ? "," : "", command->words[i].taint ? "*" : "",
                   command->words[i].text);
    for (size_t i = 0; i < command->reads.count; i++)
        buf_printf(out, "<%s", command->reads.items[i].text);
    for (size_t i = 0; i < command->writes.count; i++)
        buf_printf(out, ">%s", command->writes.items[i].text);
    if (command->heredoc)
        buf_printf(out, "<<%s", command->heredoc);
    buf_add_char(out, ']');
    return command->input | (command->count && text_equal(command->words[0].text, "mark"));
}

static void expect(const char *text, const char *commands)
{
    AUTO_BUF struct buf out = {0};
    struct shell_walker walker = {.visit = describe, .context = &out};

    shell_walk(&walker, text, 0);
    assert_string_equal(buf_text(&out), commands);
    assert_false(walker.gave_up);
    assert_int_equal(walker.depth, 0);
}

static void quotes_are_removed(void **state)
{
    expect("a 'b c' \"d e\" f\\ g h'i'\"j\" ''", "[a,b c,d e,f g,hij,]");
    expect("a \"\\$x \\\" \\n\" '\\'", "[a,$x \" \\n,\\]");
    expect("$'\\x6e\\143' $'it\\'s'", "[nc,it's]");
    expect("a \\\n b\\\nc", "[a,bc]");
    expect("a ${x:-b c} $((1 << 2)) @(d|e) f#g # h; i", "[a,${x:-b c},$((1 << 2)),@(d|e),f#g]");
    expect("X=1 Y=(a b) Z+=2 c D=3", "[c,D=3]");
}

static void marks_follow_pipes_only(void **state)
{
    expect("mark | a |& b; c", "[mark]*[a]*[b][c]");
    expect("mark || a && b & c\nd", "[mark][a][b][c][d]");
    expect("mark |\n # why\n a", "[mark]*[a]");
    expect("(a; mark) | { b; c; }", "[a][mark]*[b]*[c]");
    expect("mark | while a; do b; done; c", "[mark]*[a]*[b][c]");
    expect("if a; then mark; else b; fi 2>e | c", "[a][mark][b][>e]*[c]");
    expect("mark | a <f", "[mark][a<f]");
}

static void substitutions_are_walked(void **state)
{
    expect("a \"x$(mark)\" `mark` <(mark) $(b)",
           "[mark][mark][mark][b][a,*x$...,*$...,*$...,$...]");
    expect("a '$(b)' \\`c\\`", "[a,$(b),`c`]");
    expect("X=$(a \"$(b ')')\") ${y:-$(c)}", "[b,)][a,$...][c][${y:-$...}]");
    expect("a < <(mark)", "[mark]*[a<$...]");
}

static void redirections_are_not_words(void **state)
{
    expect("a 2>&1 >b <c >>d &>e 3<>f g", "[a,g<c<f>1>b>d>e]");
    expect("a >& b 0>&1", "[a>b>1]");
    expect("a <<<'b c'", "[a<<b c]");
}

static void documents_are_data(void **state)
{
    expect("a <<E | b\nc | d\nE\ne", "[a<<c | d\n][b][e]");
    expect("a <<'E'\n$(b)\nE", "[a<<$(b)\n]");
    expect("a <<-E\n\t$(mark)\n\tE\nb", "[mark]*[a<<$...\n][b]");
    expect("a <<E; b <<F\n1\nE\n2\nF\nc", "[a<<1\n][b<<2\n][c]");
    expect("a \"$(b <<'E'\nit's ) | c\nE\n)\" d", "[b<<it's ) | c\n][a,$...,d]");
}

static void other_grammar_is_no_command(void **state)
{
    expect("case $x in mark|sh) a;; (b) c;& *) ;; esac; d", "[a][c][d]");
    expect("for x in nc sh; do a; done", "[a]");
    expect("for ((i = 0; i < 2; i++)); do a; done", "[a]");
    expect("[[ $x =~ (mark|sh) && a < b ]] && c", "[c]");
    expect("nc() { a; }; function sh { b; }; ! c", "[a][b][c]");
    expect("a $(case x in y) b;; esac) c", "[b][a,$...,c]");
}

static void broken_text_is_read_as_far_as_it_goes(void **state)
{
    expect("a 'b", "[a,b]");
    expect("a \"$(b", "[b][a,$...]");
    expect(") ;; | a >", "[a>]");
    expect("a <<E\nb", "[a<<b]");
    expect("a \\", "[a,\\]");
}

static void nesting_is_capped(void **state)
{
    for (const char *const *opener = WORDS("$(", "( ", "${", "{ ", "if ", "\"$(", "case x in y) ");
         *opener; opener++) {
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf out = {0};
        struct shell_walker walker = {.visit = describe, .context = &out};

        for (int i = 0; i < 200000; i++)
            buf_printf(&text, "%s%s", *opener, text_equal(*opener, "${") ? "\"" : "");
        shell_walk(&walker, text.data, 0);
        assert_true(walker.gave_up);
        assert_int_equal(walker.depth, 0);
    }
}

static shell_taint expect_word(void *context, const struct shell_command *command)
{
    assert_int_equal(command->count, 2);
    assert_string_equal(command->words[1].text, context);
    return 1;
}

static void any_quoted_word_reads_back(void **state)
{
    static const char alphabet[] = "a '\"\\$`(){}|&;<>#\n=*\xff";
    unsigned seed = 7;

    for (int round = 0; round < 5000; round++) {
        char word[12] = "";
        AUTO_BUF struct buf text = {0};
        struct shell_walker walker = {.visit = expect_word, .context = word};

        for (int i = rand_r(&seed) % (int)sizeof word; i-- > 0;)
            word[i] = alphabet[rand_r(&seed) % (int)(sizeof alphabet - 1)];
        text_shell_join(&text, WORDS("echo", word));
        assert_int_equal(shell_walk(&walker, text.data, 0), 1);
    }
}

/* A walk that never ended would hang this test, and a supervisor with it. */
static void every_short_run_of_operators_is_passed(void **state)
{
    static const char alphabet[] = "&><()|;$`\" 1";
    const size_t size = sizeof alphabet - 1;

    expect("a; &>(b) c", "[a][b][$...,c]");
    for (size_t n = 0; n < size * size * size * size * size; n++) {
        AUTO_BUF struct buf out = {0};
        struct shell_walker walker = {.visit = describe, .context = &out};
        char text[6] = {0};

        for (size_t i = 0, rest = n; i + 1 < sizeof text; i++, rest /= size)
            text[i] = alphabet[rest % size];
        shell_walk(&walker, text, 0);
        assert_int_equal(walker.depth, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_are_removed),
        cmocka_unit_test(marks_follow_pipes_only),
        cmocka_unit_test(substitutions_are_walked),
        cmocka_unit_test(redirections_are_not_words),
        cmocka_unit_test(documents_are_data),
        cmocka_unit_test(other_grammar_is_no_command),
        cmocka_unit_test(broken_text_is_read_as_far_as_it_goes),
        cmocka_unit_test(nesting_is_capped),
        cmocka_unit_test(every_short_run_of_operators_is_passed),
        cmocka_unit_test(any_quoted_word_reads_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
