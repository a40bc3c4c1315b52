#include "format/gpu_models.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

const struct gpu_model gpu_models[] = {
    {{35}, "Kepler", "K40", "K20|K40"},
    {{37}, "Kepler", "K80", "K80"},
    {{50}, "Maxwell", "GTX 750, M10", "GTX750|M10"},
    {{52}, "Maxwell", "GTX 900, M60", "GTX9#0|M40|M60"},
    {{53}, "Maxwell", "Jetson Nano, TX1", "Nano|TX1", 0, true},
    {{60}, "Pascal", "P100", "P100|GP100"},
    {{61}, "Pascal", "GTX 10, P40", "GTX10?0|TitanXp|P4|P40"},
    {{62}, "Pascal", "Jetson TX2", "TX2", 0, true},
    {{70}, "Volta", "V100", "V100|GV100|TitanV"},
    {{72}, "Volta", "Jetson Xavier", "Xavier", 0, true},
    {{75}, "Turing", "T4, RTX 20", "T4|RTX20#0|GTX16?0|TitanRTX|QuadroRTX?000"},
    {{80}, "Ampere", "A100, A30", "A100|A30|A800"},
    {{86}, "Ampere", "A10, A40, RTX 30", "A2|A10|A16|A40|RTX30#0|RTXA??00|A??00"},
    {{87}, "Ampere", "Jetson Orin", "Orin", 0, true},
    {{88}, "Ampere", "Tegra T239", "T239", 0, true},
    {{89}, "Ada", "L4, L40, RTX 40", "L4|L20|L40|RTX40#0|RTX???0Ada", 118},
    {{90}, "Hopper", "H100, H200", "H100|H200|GH200|H800|H20", 118},
    {{100}, "Blackwell", "B200, GB200", "B100|B200|GB200", 128},
    {{103}, "Blackwell", "B300, GB300", "B300|GB300", 129},
    {{107}, "Rubin", "Vera Rubin", "VeraRubin|Rubin", 134},
    {{110}, "Blackwell", "Jetson Thor", "Thor|T4000|T5000", 128, true},
    {{120}, "Blackwell", "RTX 50, RTX PRO", "RTX50#0|RTXPRO", 128},
    {{121}, "Blackwell", "DGX Spark", "DGXSpark|Spark|GB10", 129},
    {{0, "gfx906"}, "GCN 5", "MI50, Radeon VII", "MI50|MI60|VII"},
    {{0, "gfx908"}, "CDNA", "MI100", "MI100"},
    {{0, "gfx90a"}, "CDNA 2", "MI210, MI250", "MI210|MI250"},
    {{0, "gfx942"}, "CDNA 3", "MI300, MI325X", "MI300|MI308|MI325"},
    {{0, "gfx950"}, "CDNA 4", "MI350X, MI355X", "MI350|MI355"},
    {{0, "gfx1030"}, "RDNA 2", "RX 6800, RX 6900", "RX6800|RX6900|RX6950|W6800"},
    {{0, "gfx1100"}, "RDNA 3", "RX 7900, W7900", "RX7900|W7900|W7800"},
    {{0, "gfx1101"}, "RDNA 3", "RX 7700, RX 7800", "RX7700|RX7800"},
    {{0, "gfx1102"}, "RDNA 3", "RX 7600", "RX7600"},
    {{0, "gfx1150"}, "RDNA 3.5", "Strix Point", "StrixPoint"},
    {{0, "gfx1151"}, "RDNA 3.5", "Strix Halo", "StrixHalo"},
    {{0, "gfx1200"}, "RDNA 4", "RX 9060", "RX9060"},
    {{0, "gfx1201"}, "RDNA 4", "RX 9070, R9700", "RX9070|R9700"},
    {{0}},
};

const struct gpu_model *gpu_model_of(const struct gpu *gpu) {
    size_t length = gpu->gfx ? strcspn(gpu->gfx, ":") : 0;
    for (const struct gpu_model *model = gpu_models; model->generation; model++) {
        const char *gfx = model->gpu.gfx;
        if (gpu->gfx ? gfx && strlen(gfx) == length && !strncmp(gfx, gpu->gfx, length)
                     : !gfx && model->gpu.cc == gpu->cc)
            return model;
    }
    return NULL;
}

const char *gpu_name(struct arena *a, const struct gpu *gpu) {
    return gpu->gfx ? gpu->gfx : str_printf(a, "%u.%u", gpu->cc / 10, gpu->cc % 10);
}

static const char separators[] = " -_";

/* Separators may stand anywhere in `text`, and anything but another digit may follow. */
static bool name_matches(const char *pattern, const char *text) {
    for (; *pattern; pattern++, text++) {
        text += strspn(text, separators);
        bool same = *pattern == '?'   ? isdigit((unsigned char)*text)
                    : *pattern == '#' ? *text >= '5' && *text <= '9'
                                      : tolower((unsigned char)*pattern) == *text;
        if (!same)
            return false;
    }
    return !isdigit((unsigned char)*text);
}

static const char *without_brands(const char *text) {
    static const char *const brands[] = {"nvidia", "geforce", "tesla",    "jetson", "agx",
                                         "amd",    "radeon",  "instinct", "ai",     "pro"};
    for (size_t i = 0; i < ARRAY_LEN(brands); i++) {
        const char *rest = str_after(text, brands[i]);
        if (rest)
            text = rest + strspn(rest, separators);
    }
    return text;
}

static const struct gpu_model *model_named(struct arena *a, const char *text) {
    const struct gpu_model *best = NULL;
    size_t best_length = 0;
    for (const struct gpu_model *model = gpu_models; model->generation; model++) {
        struct strlist patterns = str_split(a, model->patterns, "|");
        for (size_t i = 0; i < patterns.count; i++)
            if (strlen(patterns.items[i]) > best_length && name_matches(patterns.items[i], text)) {
                best = model;
                best_length = strlen(patterns.items[i]);
            }
    }
    return best;
}

static bool parse_capability(struct arena *a, const char *text, unsigned *out) {
    enum { OLDEST = 30, NEWEST = 299, THOR_UNDER_CUDA_12 = 101, THOR = 110 };
    const char *number = str_starts(text, "sm") ? text + 2 + (text[2] == '_') : text;
    size_t length = strlen(number);
    if (length && strchr("af", number[length - 1])) /* a GPU has no suffix, but people type one */
        number = str_slice(a, number, --length);
    const char *dot = strchr(number, '.');
    uint64_t value = 0;
    if ((dot && strlen(dot) != 2) || !str_to_u64(str_replace(a, number, ".", ""), &value) ||
        value < OLDEST || value > NEWEST)
        return false;
    *out = value == THOR_UNDER_CUDA_12 ? THOR : (unsigned)value;
    return true;
}

struct error *gpu_parse(struct arena *a, const char *text, struct gpu *out) {
    const char *plain = str_lower(a, str_trim(a, text));
    *out = (struct gpu){0};
    if (str_starts(plain, "gfx") && isdigit((unsigned char)plain[3])) {
        out->gfx = plain;
        return NULL;
    }
    if (parse_capability(a, plain, &out->cc))
        return NULL;
    const struct gpu_model *model = model_named(a, without_brands(plain));
    if (!model)
        return error_hint(a, error_usage(a, "`%s` is no GPU that warpwheel knows", text),
                          "give a compute capability such as `9.0`, a product such as `H100`, or "
                          "an AMD target such as `gfx942`");
    *out = model->gpu;
    return NULL;
}
