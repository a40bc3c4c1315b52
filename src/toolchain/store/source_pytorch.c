/* PyTorch's libtorch archives. They have no manifest and no published checksum, so a download is
 * judged by the size that the server announces and by the CRC of each member. */
#include "toolchain/store/source.h"

#include "base/path.h"

static const char home[] = "https://download.pytorch.org/libtorch";

static const char *archive_name(struct arena *a, const struct store_platform *platform,
                                struct release release, const char *variant) {
    const char *version = release_text(a, release);
    if (str_eq(platform->name, "macos-x86_64") && !release_at_least(release, 2, 2))
        return str_printf(a, "libtorch-macos-%s.zip", version);
    if (str_eq(platform->system, "macos"))
        return str_printf(a, "libtorch-%s-%s.zip", platform->name, version);
    /* Up to 2.7 the plain Linux name is the build with the old string ABI. */
    const char *flavour = str_eq(platform->system, "windows") ? "win-"
                          : release_at_least(release, 2, 8)   ? ""
                                                              : "cxx11-abi-";
    return str_printf(a, "libtorch-%sshared-with-deps-%s%%2B%s.zip", flavour, version, variant);
}

static struct error *resolve(struct arena *a, struct fetch *fetch) {
    enum { HIGHEST_PATCH = 3 };
    if (str_eq(fetch->platform->name, "linux-sbsa"))
        return error_new(a, "PyTorch has no archives for Linux on Arm");
    if (!fetch->variant)
        fetch->variant = "cpu";
    struct release release = fetch->version;
    bool exact = release.parts == 3;
    release.parts = 3;
    for (release.patch = exact ? release.patch : HIGHEST_PATCH;; release.patch--) {
        const char *name = archive_name(a, fetch->platform, release, fetch->variant);
        struct download download = {
            .url = fetch_url(a, fetch, home, path_join(a, fetch->variant, name)), .path = name};
        bool exists;
        TRY(download_size(a, download.url, &exists, &download.size));
        if (exists) {
            fetch->version = release;
            *VEC_ADD(a, &fetch->downloads) = download;
            return NULL;
        }
        if (exact || release.patch == 0)
            return error_new(a, "the server does not have `%s`", url_for_display(a, download.url));
    }
}

const struct toolkit_source source_pytorch = {"pytorch", TOOLKIT_LIBTORCH,
                                              "WARPWHEEL_MIRROR_PYTORCH", resolve, fetch_archives};
