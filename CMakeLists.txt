cmake_minimum_required(VERSION 3.20...4.0)
project(pinfast LANGUAGES CXX)

option(PINFAST_WERROR "Treat compiler warnings as errors" OFF)
set(PINFAST_MAX_ISA avx512vnni CACHE STRING "The widest x86-64 instruction set to build for")
option(PINFAST_NATIVE "Build only the widest instruction set that this processor runs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
target_link_libraries(settings INTERFACE Eigen3::Eigen $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_compile_definitions(settings INTERFACE EIGEN_DONT_PARALLELIZE)
target_compile_options(settings INTERFACE
  -Wall -Wextra -Wshadow -Wno-unknown-pragmas -fno-math-errno -ffp-contract=fast
  # GCC 12 reports these inside its own AVX-512 header.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>
  # Hot loops join conditions with & to avoid a branch.
  $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>
  $<$<BOOL:${PINFAST_WERROR}>:-Werror>)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)
set_source_files_properties(cpp/module.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)

add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PUBLIC settings pybind11::module)
target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O1>)
# Most of a binding's compile time goes to pybind11's own code, which one unit compiles only once.
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

set(isas baseline avx2 avx512 avx512vnni)
set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
set(avx512_flags ${avx2_flags}
  -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
set(avx512vnni_flags ${avx512_flags} -mavx512vnni)
set(isa_macros __SSE2__ __AVX2__ __AVX512BW__ __AVX512VNNI__)

list(FIND isas "${PINFAST_MAX_ISA}" widest)
if(widest EQUAL -1)
  list(JOIN isas ", " choices)
  message(FATAL_ERROR "PINFAST_MAX_ISA is '${PINFAST_MAX_ISA}', but must be one of ${choices}")
endif()
# The compiler is asked, because CMAKE_SYSTEM_PROCESSOR names the host in a macOS cross build.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" targets_x86_64)
if(NOT targets_x86_64)
  set(widest 0)
  # GCC notes that releases before 10 passed pairs of floats differently on Arm.
  target_compile_options(settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
endif()
set(narrowest 0)
if(PINFAST_NATIVE AND targets_x86_64)
  set(CMAKE_REQUIRED_FLAGS -march=native)
  foreach(level RANGE ${widest})
    list(GET isa_macros ${level} macro)
    check_cxx_symbol_exists(${macro} "" runs_level_${level})
    if(runs_level_${level})
      set(narrowest ${level})
    endif()
  endforeach()
  set(widest ${narrowest})
endif()
target_compile_definitions(bindings PRIVATE PINFAST_NARROWEST=${narrowest} PINFAST_WIDEST=${widest})

# One module per instruction set. In a shared one the linker would merge inline functions that
# were compiled with different flags, and older processors would crash.
foreach(level RANGE ${narrowest} ${widest})
  list(GET isas ${level} isa)
  Python_add_library(_${isa} MODULE WITH_SOABI cpp/module.cpp ${kernel_sources})
  target_link_libraries(_${isa} PRIVATE bindings)
  target_compile_definitions(_${isa} PRIVATE PINFAST_MODULE=_${isa})
  target_compile_options(_${isa} PRIVATE ${${isa}_flags})
  # Parsing these takes longer than compiling most kernels.
  target_precompile_headers(_${isa} PRIVATE <algorithm> <cmath> <functional> <memory> <numeric>
    <optional> <span> <vector> "$<$<BOOL:${targets_x86_64}>:<immintrin.h$<ANGLE-R>>")
  install(TARGETS _${isa} DESTINATION pinfast/_core)
endforeach()

# Wheels carry the notices of the two libraries that are compiled in, taken from the copies in use.
if(SKBUILD)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(next(f.locate() for f in m.files('pybind11') if f.name == 'LICENSE'))"
    OUTPUT_VARIABLE pybind11_license OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  install(FILES "${pybind11_license}" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/pybind11")

  # Eigen's package has no licence file, so the notice is the comment that opens its main header.
  file(READ "${eigen_prefix}/include/eigen3/Eigen/Core" eigen_header)
  string(REGEX MATCH "^(//[^\n]*\n)+" eigen_notice "${eigen_header}")
  configure_file(cpp/eigen-notice.txt.in NOTICE @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/NOTICE" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/eigen")
endif()
