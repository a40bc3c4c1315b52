cmake_minimum_required(VERSION 3.18)
project(@PACKAGE@ LANGUAGES C CXX CUDA)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(_core MODULE WITH_SOABI csrc/module.c csrc/scale.cu)
install(TARGETS _core DESTINATION .)
