#include "unit.h"
#include "wheel/contents.h"

static void a_path_is_found_wherever_the_pieces_end(void **state) {
    (void)state;
    static const unsigned char bytes[] =
        "x\0/dev/null\0src/a/b.c\0/usr/include/a.h\0/home/%s/x\0/build/a.cu\0/build/b.cu";
    for (size_t cut = 0; cut <= sizeof bytes; cut++) {
        struct source_path_scan scan = {0};
        source_path_scan_add(&scan, bytes, cut);
        source_path_scan_add(&scan, bytes + cut, sizeof bytes - cut);
        assert_true(scan.found);
        assert_string_equal(scan.text, "/build/a.cu");
    }
}

UNIT_MAIN(UNIT(a_path_is_found_wherever_the_pieces_end))
