#include "api/kube/quantity.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

static const struct suffix {
    const char *text;
    int tens, twos;
} suffixes[] = {{"Ei", 0, 60}, {"Pi", 0, 50}, {"Ti", 0, 40}, {"Gi", 0, 30}, {"Mi", 0, 20}, {"E", 18, 0},
                {"P", 15, 0},  {"T", 12, 0},  {"G", 9, 0},   {"M", 6, 0},   {"Ki", 0, 10}, {"", 0, 0},
                {"k", 3, 0},   {"m", -3, 0},  {"u", -6, 0},  {"n", -9, 0}};

enum { FEW_DIGITS = 9, MOST_DIGITS = 96, CARRY_DIGITS = 20 /* This is enough for 2^60. */ };

static bool parse_suffix(const char *text, struct suffix *suffix)
{
    int64_t exponent;

    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
        if (*text == *suffixes[i].text && text_equal(text, suffixes[i].text)) {
            *suffix = suffixes[i];
            return true;
        }
    if ((*text != 'e' && *text != 'E') || !text_to_int(text + 1, &exponent))
        return false;
    *suffix = (struct suffix){.tens = (int)max64(-1000, min64(exponent, 1000))};
    return true;
}

/* Long arithmetic on decimal digits, so that no spelling of a value loses precision. */
static int64_t scale(unsigned char *digits, int count, int tens, int twos)
{
    uint64_t carry = 0;
    int64_t value = 0;
    bool remainder = false;

    /* Nearly every quantity is a few digits with no fraction, which 128 bits hold. */
    if (count - CARRY_DIGITS <= FEW_DIGITS && tens >= 0 && tens <= FEW_DIGITS) {
        for (int i = CARRY_DIGITS; i < count + tens; i++)
            value = value * 10 + (i < count ? digits[i] : 0);
        return quantity_times(value, INT64_C(1) << twos);
    }

    for (int i = count - 1; i >= 0; i--) {
        carry += (uint64_t)digits[i] << twos;
        digits[i] = carry % 10;
        carry /= 10;
    }
    for (int i = 0; i < count + tens; i++)
        value = quantity_add(quantity_times(value, 10), i < count ? digits[i] : 0);
    for (int i = max_int(count + tens, 0); i < count; i++)
        remainder |= digits[i] != 0;
    return quantity_add(value, remainder);
}

bool quantity_parse(const char *text, int64_t *thousandths)
{
    unsigned char digits[CARRY_DIGITS + MOST_DIGITS] = {0};
    int count = CARRY_DIGITS, decimals = 0;
    bool point = false;
    struct suffix suffix;

    if (!text)
        return false;
    bool negative = *text == '-';
    for (text += negative || *text == '+'; isdigit((unsigned char)*text) || (*text == '.' && !point);
         text++) {
        if (count == (int)sizeof digits)
            return false;
        if (*text == '.') {
            point = true;
            continue;
        }
        digits[count++] = (unsigned char)(*text - '0');
        decimals += point;
    }
    if (count == CARRY_DIGITS || !parse_suffix(text, &suffix))
        return false;
    int64_t size = scale(digits, count, suffix.tens + 3 - decimals, suffix.twos);
    *thousandths = negative ? -size : size;
    return true;
}

struct quantity_text quantity_format(int64_t thousandths)
{
    struct quantity_text out;
    long long whole = thousandths / QUANTITY_ONE;

    if (thousandths % QUANTITY_ONE) {
        snprintf(out.text, sizeof out.text, "%lldm", (long long)thousandths);
        return out;
    }
    for (const struct suffix *suffix = suffixes;; suffix++) {
        long long unit = 1LL << suffix->twos;

        for (int i = 0; i < suffix->tens; i++)
            unit *= 10;
        if (unit == 1 || (whole && whole % unit == 0)) {
            snprintf(out.text, sizeof out.text, "%lld%s", whole / unit, suffix->text);
            return out;
        }
    }
}

static int64_t clamp(__int128 value)
{
    return value > QUANTITY_MAX ? QUANTITY_MAX : value < -QUANTITY_MAX ? -QUANTITY_MAX : (int64_t)value;
}

int64_t quantity_add(int64_t a, int64_t b)
{
    return clamp((__int128)a + b);
}

int64_t quantity_times(int64_t quantity, int64_t count)
{
    return clamp((__int128)quantity * count);
}

int64_t quantity_ceiling(int64_t value)
{
    return quantity_add(value, QUANTITY_ONE - 1) / QUANTITY_ONE;
}
