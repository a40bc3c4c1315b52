#pragma once

#include <map>
#include <string>

using DeviceCounts = std::map<std::string, int>;

// Each back end in the build adds itself by defining one of these.
struct Backend {
    using Counter = int (*)();

    Backend(const char *name, Counter count_devices) {
        all()[name] = count_devices;
    }

    static std::map<std::string, Counter> &all() {
        static std::map<std::string, Counter> backends;
        return backends;
    }
};
