#include "scale.h"

const char *scale_device() {
    return "cpu";
}

const char *scale(double *values, size_t count, double factor) {
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
    return nullptr;
}
