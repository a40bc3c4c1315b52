#import <Metal/Metal.h>

#include "../backend.h"

static const Backend backend("metal", [] { return int([MTLCopyAllDevices() count]); });
