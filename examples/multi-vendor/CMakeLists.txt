cmake_minimum_required(VERSION 3.18)
project(gpuinfo LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# There is no install rule: the module is written straight to GPUINFO_OUTPUT_DIR.
pybind11_add_module(_core NO_EXTRAS src/module.cpp)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${GPUINFO_OUTPUT_DIR}")

if(GPUINFO_WITH_JSON)
  target_sources(_core PRIVATE src/optional/json.cpp)
  target_compile_definitions(_core PRIVATE GPUINFO_WITH_JSON)
endif()

if(GPUINFO_WITH_CUDA)
  enable_language(CUDA)
  target_sources(_core PRIVATE src/backends/cuda.cu)
endif()

if(GPUINFO_WITH_ROCM)
  find_path(hip_include hip/hip_runtime_api.h HINTS "${ROCM_PATH}/include" REQUIRED)
  find_library(hip_library amdhip64 HINTS "${ROCM_PATH}/lib" REQUIRED)
  target_sources(_core PRIVATE src/backends/rocm.cpp)
  target_include_directories(_core PRIVATE "${hip_include}")
  target_link_libraries(_core PRIVATE "${hip_library}")
endif()

if(GPUINFO_WITH_METAL)
  enable_language(OBJCXX)
  target_sources(_core PRIVATE src/backends/metal.mm)
  target_link_libraries(_core PRIVATE "-framework Metal" "-framework Foundation")
endif()

if(GPUINFO_WITH_ASCEND)
  find_library(acl_library ascendcl HINTS "${ASCEND_HOME}/lib64" REQUIRED)
  target_sources(_core PRIVATE src/backends/ascend.cpp)
  target_include_directories(_core PRIVATE "${ASCEND_HOME}/include")
  target_link_libraries(_core PRIVATE "${acl_library}")
endif()
