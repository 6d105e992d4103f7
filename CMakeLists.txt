cmake_minimum_required(VERSION 3.20...4.0)
project(pinfast LANGUAGES CXX)

option(PINFAST_WERROR "Treat compiler warnings as errors" OFF)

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
  $<$<BOOL:${PINFAST_WERROR}>:-Werror>)

file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)

add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PUBLIC settings pybind11::module)
target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O1>)

# One module per instruction set. In a shared one the linker would merge inline functions that
# were compiled with different flags, and older processors would crash.
function(add_core isa)
  Python_add_library(_${isa} MODULE WITH_SOABI cpp/module.cpp ${kernel_sources})
  target_link_libraries(_${isa} PRIVATE bindings)
  target_compile_definitions(_${isa} PRIVATE PINFAST_MODULE=_${isa})
  target_compile_options(_${isa} PRIVATE ${ARGN})
  install(TARGETS _${isa} DESTINATION pinfast/_core)
endfunction()

add_core(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  add_core(avx2 ${avx2})
  add_core(avx512 ${avx512})
  add_core(avx512vnni ${avx512} -mavx512vnni)
endif()
