/* Says what a failed container's last words usually mean. A log is a tenant's word, so this only advises.
 * Phrases are plain text and few, and a log keeps few short last lines, so matching takes bounded time. */
#include "api/job/log_lines.h"
#include "base/embed.h"
#include "base/json/document.h"
#include "gateway/jobs/service.h"

EMBED(last_words_yaml, "gateway/jobs/last_words.yaml");

enum { MOST_PHRASES = 200, SHORTEST_PHRASE = 3, LONGEST_PHRASE = 200 };

static bool is_blank(const char *text)
{
    return text && !text[strspn(text, " \t\r\n")];
}

json_t *last_words_read(json_t *added, struct findings *findings)
{
    struct error error;
    json_auto_t *built_in = mem_check(document_parse_one(last_words_yaml, strlen(last_words_yaml), &error));
    json_t *table = json_array();
    size_t count = 0;

    TREE_EACH(row, added) {
        json_t *phrases = tree_get(row, "phrases");

        count += json_array_size(phrases);
        if (is_blank(tree_text(row, "name")) || is_blank(tree_text(row, "meaning")))
            findings_error(findings, FORMAT("lastWords[%zu]", TREE_INDEX(row)),
                           "has a blank name or meaning; users are shown both, so write them");
        if (!json_array_size(phrases))
            findings_error(findings, FORMAT("lastWords[%zu].phrases", TREE_INDEX(row)),
                           "is empty; give a part of the line, such as \"CUDA out of memory\"");
        TREE_EACH(phrase, phrases)
            if (json_string_length(phrase) < SHORTEST_PHRASE || json_string_length(phrase) > LONGEST_PHRASE ||
                strchr(json_string_value(phrase), '\n') || is_blank(json_string_value(phrase)))
                findings_error(findings,
                               FORMAT("lastWords[%zu].phrases[%zu]", TREE_INDEX(row), TREE_INDEX(phrase)),
                               "must have %d to %d bytes, from one line, and not only spaces",
                               SHORTEST_PHRASE, LONGEST_PHRASE);
    }
    if (count > MOST_PHRASES)
        findings_error(findings, "lastWords", "has %zu phrases; keep at most %d", count, MOST_PHRASES);
    json_array_extend(table, added);
    json_array_extend(table, tree_get(built_in, "lastWords"));
    return table;
}

json_t *jobs_diagnose(const struct jobs *jobs, const struct log_row *log)
{
    text_auto said = {0};
    struct log_line line;

    text_printf(&said, "%s", text_or(log->message, ""));
    for (const char *rest = text_or(log->last_lines, ""); log_line_read(&line, rest, strlen(rest));
         rest += line.size)
        text_printf(&said, "\n%.*s", (int)line.length, line.text);
    autofree char *words = text_lower(text_get(&said));
    TREE_EACH(row, jobs->last_words)
        TREE_EACH(phrase, tree_get(row, "phrases")) {
            autofree char *sought = text_lower(json_string_value(phrase));

            if (strstr(words, sought))
                return json_pack("{s:O,s:O}", "name", tree_get(row, "name"), "meaning",
                                 tree_get(row, "meaning"));
        }
    return NULL;
}
