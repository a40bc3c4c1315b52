/* Every kind of finding. The names are a promise to users' scripts: add rows, never rename one. */
#ifndef WARPWHEEL_WHEEL_CHECK_CODES_H
#define WARPWHEEL_WHEEL_CHECK_CODES_H

#include "wheel/check/check.h"

// clang-format off
#define CHECK_CODES(ROW) \
    ROW(WHEEL_UNREADABLE, "wheel-unreadable", ERROR) \
    ROW(MEMBER_DAMAGED, "member-damaged", ERROR) \
    ROW(MEMBER_LINK, "member-link", WARNING) \
    ROW(FILE_MISSING, "file-missing", ERROR) \
    ROW(DATA_LAYOUT, "data-layout", ERROR) \
    ROW(RECORD_HASH, "record-hash", ERROR) \
    ROW(RECORD_SIZE, "record-size", ERROR) \
    ROW(RECORD_ENCODING, "record-encoding", ERROR) \
    ROW(RECORD_DIRECTORY, "record-directory", ERROR) \
    ROW(RECORD_REPEATED, "record-repeated", ERROR) \
    ROW(RECORD_MALFORMED, "record-malformed", ERROR) \
    ROW(RECORD_UNLISTED, "record-unlisted", ERROR) \
    ROW(RECORD_ABSENT, "record-absent", ERROR) \
    ROW(METADATA_INVALID, "metadata-invalid", ERROR) \
    ROW(DESCRIPTION_MISSING, "description-missing", WARNING) \
    ROW(DESCRIPTION_TYPE, "description-type", WARNING) \
    ROW(DESCRIPTION_MARKUP, "description-markup", ERROR) \
    ROW(NOT_JUDGED, "not-judged", NOTE) \
    ROW(NAME_MISMATCH, "name-mismatch", ERROR) \
    ROW(VERSION_MISMATCH, "version-mismatch", ERROR) \
    ROW(WHEEL_VERSION, "wheel-version", ERROR) \
    ROW(TAG_MISMATCH, "tag-mismatch", ERROR) \
    ROW(TAG_PLATFORM, "tag-platform", ERROR) \
    ROW(TAG_PYTHON, "tag-python", ERROR) \
    ROW(TAG_TOO_LOW, "tag-too-low", ERROR) \
    ROW(TAG_PURELIB, "tag-purelib", WARNING) \
    ROW(ABI3_SYMBOL, "abi3-symbol", ERROR) \
    ROW(ABI3_TORCH, "abi3-torch", WARNING) \
    ROW(MODULE_NAME, "module-name", WARNING) \
    ROW(BINARY_DAMAGED, "binary-damaged", ERROR) \
    ROW(LOADER_REFUSES, "loader-refuses", ERROR) \
    ROW(EXECUTABLE_STACK, "executable-stack", ERROR) \
    ROW(TEXT_RELOCATIONS, "text-relocations", WARNING) \
    ROW(SMALL_PAGES, "page-size", WARNING) \
    ROW(CPU_LEVEL, "cpu-level", WARNING) \
    ROW(BUILD_PATH, "build-path", WARNING) \
    ROW(SOURCE_PATH, "source-path", NOTE) \
    ROW(LIBRARY_PATH, "library-path", ERROR) \
    ROW(LIBRARY_MISSING, "library-missing", ERROR) \
    ROW(LIBRARY_ELSEWHERE, "library-elsewhere", WARNING) \
    ROW(LIBRARY_UNREACHABLE, "library-unreachable", WARNING) \
    ROW(LIBRARY_DUPLICATE, "library-duplicate", WARNING) \
    ROW(LIBRARY_VERSION, "library-version", ERROR) \
    ROW(LIBPYTHON, "libpython", WARNING) \
    ROW(DRIVER_BUNDLED, "driver-bundled", ERROR) \
    ROW(IMPORT_ORDER, "import-order", NOTE) \
    ROW(DEPENDENCY_MISSING, "dependency-missing", WARNING) \
    ROW(TORCH_UNPINNED, "torch-unpinned", WARNING) \
    ROW(TORCH_FLOOR, "torch-floor", WARNING) \
    ROW(TORCH_UNLINKED, "torch-unlinked", WARNING) \
    ROW(GPU_COVERAGE, "gpu-coverage", WARNING) \
    ROW(GPU_UNLINKED, "gpu-unlinked", WARNING) \
    ROW(GPU_DEBUG, "gpu-debug", WARNING) \
    ROW(GPU_UNSUPPORTED, "gpu-unsupported", ERROR) \
    ROW(GPU_PARTIAL, "gpu-partial", ERROR) \
    ROW(GPU_SPECIALISED, "gpu-specialised", NOTE) \
    ROW(GPU_JIT, "gpu-jit", NOTE) \
    ROW(DRIVER_TOO_OLD, "driver-too-old", ERROR) \
    ROW(GLIBC_TOO_OLD, "glibc-too-old", ERROR) \
    ROW(LIBSTDCXX_TOO_OLD, "libstdcxx-too-old", WARNING) \
    ROW(PYTHON_MISMATCH, "python-mismatch", ERROR) \
    ROW(REQUIREMENT_UNMET, "requirement-unmet", ERROR) \
    ROW(REQUIREMENT_ABSENT, "requirement-absent", WARNING) \
    ROW(CUDA_MISMATCH, "cuda-mismatch", WARNING) \
    ROW(LIBRARY_NOT_FOUND, "library-not-found", ERROR) \
    ROW(SYMBOL_MISSING, "symbol-missing", ERROR) \
    ROW(PYPI_SIZE, "pypi-size", ERROR) \
    ROW(PYPI_LOCAL_VERSION, "pypi-local-version", ERROR) \
    ROW(PYPI_NAME, "pypi-name", ERROR) \
    ROW(PYPI_PLATFORM, "pypi-platform", ERROR) \
    ROW(PYPI_METADATA, "pypi-metadata", ERROR) \
    ROW(PYPI_ZIP, "pypi-zip", ERROR)
// clang-format on

#define CODE_ENUMERATOR(id, name, severity) CODE_##id,
enum check_code { CHECK_CODES(CODE_ENUMERATOR) CODE_COUNT };
#undef CODE_ENUMERATOR

struct code_row {
    const char *name;
    enum severity severity;
};
extern const struct code_row check_codes[CODE_COUNT];

#endif
