#include "base/compress.h"

#include <zstd.h>

void compress_bytes(const char *bytes, size_t length, struct text *out)
{
    ZSTD_CCtx *context = mem_check(ZSTD_createCCtx());
    autofree char *frame = xrealloc(NULL, ZSTD_compressBound(length));

    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, frame, ZSTD_compressBound(length), bytes, length);
    ZSTD_freeCCtx(context);
    text_add(out, mem_check(ZSTD_isError(size) ? NULL : frame), size);
}

bool decompress_bytes(const char *frame, size_t length, size_t most, struct text *out)
{
    /* Both of its values for a failure are above any limit. */
    unsigned long long size = ZSTD_getFrameContentSize(frame, length);

    if (size > most)
        return false;
    autofree char *bytes = xrealloc(NULL, size + 1);
    if (ZSTD_decompress(bytes, size, frame, length) != size)
        return false;
    text_add(out, bytes, size);
    return true;
}
