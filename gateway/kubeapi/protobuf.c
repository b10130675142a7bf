/* `kubectl create`, `kubectl auth`, Helm and k9s send protocol buffers. The field numbers are those of
 * Kubernetes's core/v1, meta/v1, authorization/v1 and authentication/v1. An object with any other field set
 * is not read, so nothing is dropped. */
#include "base/crypto/crypto.h"
#include "gateway/kubeapi/exchange.h"

#define MAGIC "k8s"

enum type { STRING, BYTES, NUMBER, FLAG, MESSAGE, LIST, MAP, INT_OR_STRING, SKIPPED };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the tables read best in this order. */
struct protobuf_field {
    int number;
    const char *name;
    enum type type;
    const struct protobuf_field *fields; /* These are the fields of a nested message, and end at number 0. */
};

struct span {
    const char *bytes;
    size_t length;
};

static const struct protobuf_field text_entry[] = {{1, "key", STRING}, {2, "value", STRING}, {0}};
static const struct protobuf_field bytes_entry[] = {{1, "key", STRING}, {2, "value", BYTES}, {0}};
static const struct protobuf_field int_or_string[] = {
    {1, "type", NUMBER}, {2, "int", NUMBER}, {3, "string", STRING}, {0}};
static const struct protobuf_field metadata[] = {{1, "name", STRING},
                                                 {2, "generateName", STRING},
                                                 {3, "namespace", STRING},
                                                 {5, "uid", STRING},
                                                 {6, "resourceVersion", STRING},
                                                 {8, "creationTimestamp", SKIPPED},
                                                 {11, "labels", MAP, text_entry},
                                                 {12, "annotations", MAP, text_entry},
                                                 {17, "managedFields", SKIPPED},
                                                 {0}};
static const struct protobuf_field port[] = {
    {1, "name", STRING},     {2, "protocol", STRING},
    {3, "port", NUMBER},     {4, "targetPort", INT_OR_STRING, int_or_string},
    {5, "nodePort", NUMBER}, {0}};
static const struct protobuf_field service_spec[] = {
    {1, "ports", LIST, port}, {2, "selector", MAP, text_entry}, {3, "clusterIP", STRING},
    {4, "type", STRING},      {10, "externalName", STRING},     {0}};
static const struct protobuf_field preconditions[] = {
    {1, "uid", STRING}, {2, "resourceVersion", STRING}, {0}};
static const struct protobuf_field resource_attributes[] = {
    {1, "namespace", STRING}, {2, "verb", STRING},        {3, "group", STRING}, {4, "version", STRING},
    {5, "resource", STRING},  {6, "subresource", STRING}, {7, "name", STRING},  {0}};
static const struct protobuf_field path_attributes[] = {{1, "path", STRING}, {2, "verb", STRING}, {0}};
static const struct protobuf_field access_spec[] = {{1, "resourceAttributes", MESSAGE, resource_attributes},
                                                    {2, "nonResourceAttributes", MESSAGE, path_attributes},
                                                    {0}};
static const struct protobuf_field rules_spec[] = {{1, "namespace", STRING}, {0}};

static const struct {
    const char *kind;
    struct protobuf_field fields[6];
} objects[] = {
    {"Secret",
     {{1, "metadata", MESSAGE, metadata},
      {2, "data", MAP, bytes_entry},
      {3, "type", STRING},
      {4, "stringData", MAP, text_entry},
      {5, "immutable", FLAG}}},
    {"ConfigMap",
     {{1, "metadata", MESSAGE, metadata},
      {2, "data", MAP, text_entry},
      {3, "binaryData", MAP, bytes_entry},
      {4, "immutable", FLAG}}},
    {"ServiceAccount", {{1, "metadata", MESSAGE, metadata}, {4, "automountServiceAccountToken", FLAG}}},
    {"Service",
     {{1, "metadata", MESSAGE, metadata}, {2, "spec", MESSAGE, service_spec}, {3, "status", SKIPPED}}},
    {"DeleteOptions",
     {{1, "gracePeriodSeconds", NUMBER},
      {2, "preconditions", MESSAGE, preconditions},
      {3, "orphanDependents", FLAG},
      {4, "propagationPolicy", STRING},
      {5, "dryRun", LIST}}},
    {"SelfSubjectAccessReview",
     {{1, "metadata", SKIPPED}, {2, "spec", MESSAGE, access_spec}, {3, "status", SKIPPED}}},
    {"SelfSubjectRulesReview",
     {{1, "metadata", SKIPPED}, {2, "spec", MESSAGE, rules_spec}, {3, "status", SKIPPED}}},
    {"SelfSubjectReview", {{1, "metadata", SKIPPED}, {2, "status", SKIPPED}}},
};

static bool read_number(struct span *in, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; in->length && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*in->bytes++;

        in->length--;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* `number` gets a number's value, or else the length of `bytes`. */
static bool read_field(struct span *in, uint64_t *field, uint64_t *number, struct span *bytes)
{
    enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
    uint64_t tag;

    if (!read_number(in, &tag) || !read_number(in, number) ||
        ((tag & 7) != WIRE_NUMBER && ((tag & 7) != WIRE_BYTES || *number > in->length)))
        return false;
    *field = tag >> 3;
    *bytes = (struct span){in->bytes, (tag & 7) == WIRE_BYTES ? *number : 0};
    *in = (struct span){in->bytes + bytes->length, in->length - bytes->length};
    return true;
}

static json_t *read_message(struct span in, const struct protobuf_field *fields);

static bool add_field(json_t *object, const struct protobuf_field *field, uint64_t number, struct span bytes)
{
    bool is_text = field->type == STRING || (field->type == LIST && !field->fields);
    autofree char *encoded = field->type == BYTES ? crypto_base64(bytes.bytes, bytes.length) : NULL;
    json_auto_t *value = field->fields         ? read_message(bytes, field->fields)
                         : encoded             ? json_string(encoded)
                         : is_text             ? json_stringn(bytes.bytes, bytes.length)
                         : field->type == FLAG ? json_boolean(number)
                                               : json_integer((int32_t)number);

    if (!value || (is_text && memchr(bytes.bytes, 0, bytes.length)))
        return false;
    if (field->type == MAP)
        tree_set_entry(object, field->name, text_or(tree_text(value, "key"), ""),
                       text_or(tree_text(value, "value"), ""));
    else if (field->type == LIST)
        json_array_append(tree_array(object, field->name), value);
    else if (field->type == INT_OR_STRING)
        tree_copy(object, field->name, value, tree_int(value, "type", 0) ? "string" : "int");
    /* Go writes the fields that are not set, too. */
    else if (field->type != SKIPPED && (number || field->type == FLAG))
        json_object_set(object, field->name, value);
    return true;
}

static json_t *read_message(struct span in, const struct protobuf_field *fields)
{
    json_auto_t *object = json_object();

    while (in.length) {
        const struct protobuf_field *field = fields;
        uint64_t which, number;
        struct span bytes;

        if (!read_field(&in, &which, &number, &bytes))
            return NULL;
        while (field->number && (uint64_t)field->number != which)
            field++;
        if (field->number ? !add_field(object, field, number, bytes) : number != 0)
            return NULL;
    }
    return json_incref(object);
}

/* After the magic comes an envelope, with the object's type as field 1 and the object as field 2. */
json_t *protobuf_read(const char *bytes, size_t length)
{
    static const struct protobuf_field of_type[] = {{1, "apiVersion", STRING}, {2, "kind", STRING}, {0}};
    struct span parts[3] = {{"", 0}, {"", 0}, {"", 0}}, part;
    uint64_t which, number;

    if (length < sizeof MAGIC || memcmp(bytes, MAGIC, sizeof MAGIC) != 0)
        return NULL;
    for (struct span in = {bytes + sizeof MAGIC, length - sizeof MAGIC};
         read_field(&in, &which, &number, &part);)
        parts[which < ARRAY_LEN(parts) ? which : 0] = part;
    json_auto_t *type = read_message(parts[1], of_type);
    for (size_t i = 0; i < ARRAY_LEN(objects); i++) {
        json_t *object =
            tree_is(type, "kind", objects[i].kind) ? read_message(parts[2], objects[i].fields) : NULL;

        if (json_object_update(object, type) == 0)
            return object;
    }
    return NULL;
}
