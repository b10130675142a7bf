#include "gateway/web/web.h"

#include "base/embed.h"

EMBED(web_index, "gateway/web/index.html");
EMBED(web_style, "gateway/web/style.css");
EMBED(web_icon, "gateway/web/icon.svg");
EMBED(web_app, "gateway/web/app.js");
EMBED(web_api, "gateway/web/api.js");
EMBED(web_login, "gateway/web/login.js");
EMBED(web_dom, "gateway/web/dom.js");
EMBED(web_fleet, "gateway/web/fleet.js");
EMBED(web_jobs, "gateway/web/jobs.js");
EMBED(web_job, "gateway/web/job.js");
EMBED(web_controls, "gateway/web/controls.js");
EMBED(web_log, "gateway/web/log.js");
EMBED(web_teams, "gateway/web/teams.js");
EMBED(web_queues, "gateway/web/queues.js");
EMBED(web_submit, "gateway/web/submit.js");

/* With trusted types required, the browser refuses every way of turning text into markup or script. */
#define POLICY                                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

static const struct {
    const char *name, *text;
} files[] = {{"index.html", web_index},     {"style.css", web_style},  {"icon.svg", web_icon},
             {"app.js", web_app},           {"api.js", web_api},       {"dom.js", web_dom},
             {"fleet.js", web_fleet},       {"jobs.js", web_jobs},     {"job.js", web_job},
             {"queues.js", web_queues},     {"submit.js", web_submit}, {"login.js", web_login},
             {"controls.js", web_controls}, {"log.js", web_log},       {"teams.js", web_teams}};

static void serve_file(struct request *request)
{
    const char *name = text_or(request_subject(request), "index.html");

    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        if (!text_equal(files[i].name, name))
            continue;
        reply_add_header(request, "Content-Security-Policy", POLICY);
        reply_add_header(request, "Referrer-Policy", "no-referrer");
        reply_add_header(request, "Cache-Control", "no-cache");
        reply_text(request, 200,
                   text_ends(name, ".js")    ? "text/javascript"
                   : text_ends(name, ".css") ? "text/css"
                   : text_ends(name, ".svg") ? "image/svg+xml"
                                             : "text/html; charset=utf-8",
                   files[i].text);
        return;
    }
    request_refuse(request, PROBLEM_NOT_FOUND, NULL, "the dashboard has no such file");
}

static const struct route routes[] = {{"GET", "/", serve_file}, {"GET", "/web/*", serve_file}};

static bool owns(const char *path)
{
    return routes_have(routes, ARRAY_LEN(routes), path);
}

static void handle(struct request *request)
{
    routes_serve(routes, ARRAY_LEN(routes), request);
}

const struct frontend web_frontend = {owns, handle};
