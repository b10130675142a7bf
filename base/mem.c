#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *mem_check(void *memory)
{
    if (!memory) {
        fputs("muster: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return mem_check(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return mem_check(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? mem_check(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return mem_check(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return mem_check(length < 0 ? NULL : text);
}

void *mem_reserve(size_t count, size_t size)
{
    size_t capacity = 1;

    while (capacity < count)
        capacity *= 2;
    return xrealloc(NULL, capacity * size);
}

void *mem_grow(void *items, size_t count, size_t size)
{
    /* Capacity is implied: the array doubles whenever its length reaches a power of two. */
    if ((count & (count - 1)) == 0)
        items = xrealloc(items, (count ? count * 2 : 1) * size);
    memset((char *)items + count * size, 0, size);
    return items;
}

void mem_free_pointer(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
