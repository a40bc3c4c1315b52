cmake_minimum_required(VERSION 3.18...3.31)
project(@PACKAGE@ LANGUAGES C CXX CUDA)

# So that the compile commands name CUDA's headers, for clangd.
set(CMAKE_CUDA_STANDARD_INCLUDE_DIRECTORIES ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(_core MODULE WITH_SOABI csrc/module.c csrc/scale.cu)
install(TARGETS _core DESTINATION .)
