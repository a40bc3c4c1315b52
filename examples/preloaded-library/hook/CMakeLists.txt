cmake_minimum_required(VERSION 3.18)
project(allocwatch_hook LANGUAGES CXX)

# Only the headers: a preloaded library must not pull the driver into every process.
find_package(CUDAToolkit REQUIRED)

add_library(allocwatch_hook SHARED hook.cpp)
target_compile_features(allocwatch_hook PRIVATE cxx_std_17)
target_include_directories(allocwatch_hook PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(allocwatch_hook PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS allocwatch_hook LIBRARY DESTINATION .)
