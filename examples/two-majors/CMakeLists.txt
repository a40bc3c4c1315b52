cmake_minimum_required(VERSION 3.30)
project(bytecount LANGUAGES C CXX CUDA)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

python_add_library(_native MODULE WITH_SOABI csrc/module.c csrc/histogram.cu)
set_target_properties(_native PROPERTIES CUDA_RUNTIME_LIBRARY Static)

# Each major has a folder of its own, so the wheels can be laid over each other.
string(REGEX MATCH "^[0-9]+" major "${CMAKE_CUDA_COMPILER_VERSION}")
install(TARGETS _native DESTINATION bytecount/cu${major})
