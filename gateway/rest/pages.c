/* Lists that come a page at a time. */
#include "gateway/rest/handlers.h"

enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 1000 };

bool page_read_query(struct request *request, int64_t *before, int *limit)
{
    const char *cursor = request_query(request, "cursor");
    int64_t asked = DEFAULT_PAGE;

    *before = INT64_MAX;
    if (!request_number(request, "limit", 1, LARGEST_PAGE, &asked))
        return false;
    *limit = (int)asked;
    return !cursor || text_to_int(cursor, before) ||
           request_refuse(request, PROBLEM_MALFORMED, "cursor", "must be the `next` of an earlier page");
}

void page_reply(struct request *request, json_t *items, int64_t next)
{
    reply_json(
        request, 200,
        json_pack("{s:o,s:o?}", "items", items, "next", next ? tree_format("%lld", (long long)next) : NULL));
}
