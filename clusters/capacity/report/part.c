#include "clusters/capacity/report/part.h"

const char *const node_state_names[] = {"Ready", "NotReady", "Cordoned", "Obtainable", "Resting"};

const struct report_part *report_changes(const struct cluster_report *report)
{
    return report->whole && report->changes && text_equal(report->whole->serial, report->changes->serial)
               ? report->changes
               : NULL;
}
