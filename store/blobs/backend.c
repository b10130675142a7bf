#include "store/blobs/backend.h"

#include "base/clock.h"

bool blob_may_write(const struct blob_place *place, struct blob_operation *operation)
{
    operation->fenced = operation->verb != BLOB_GET && clock_steady() >= place->fence;
    return !operation->fenced || error_set(&operation->error, "this gateway does not lead");
}
