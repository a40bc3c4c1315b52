# The fuzz targets: in libFuzzer's program for `make fuzz`, and in the unit test of their kept cases.
file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/tests/fuzz/*targets.c)

if(WARPWHEEL_UNIT_TESTS)
  target_sources(test_fuzz_cases PRIVATE ${fuzz_sources})
endif()

if(WARPWHEEL_FUZZ)
  target_compile_options(core PUBLIC -O1 -fsanitize=fuzzer-no-link)
  add_executable(fuzz tests/fuzz/main.c ${fuzz_sources})
  target_link_libraries(fuzz PRIVATE core -fsanitize=fuzzer)
endif()
