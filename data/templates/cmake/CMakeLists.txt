cmake_minimum_required(VERSION 3.18...3.31)
project(@PACKAGE@ LANGUAGES C CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(_core MODULE WITH_SOABI csrc/module.c csrc/scale.cpp)
install(TARGETS _core DESTINATION .)
