# For FetchContent and add_subdirectory: builds the library with Cargo, and defines the same targets
# as an installation does. PROFILE, CARGO_TARGET_DIR and FERRYMQ_FEATURES come from the environment.
cmake_minimum_required(VERSION 3.20)
project(ferrymq NONE)

find_program(FERRYMQ_CARGO cargo)
if(NOT FERRYMQ_CARGO)
  message(FATAL_ERROR "cargo is missing. Install Rust from https://rustup.rs")
endif()

set(profile release)
if(DEFINED ENV{PROFILE})
  set(profile "$ENV{PROFILE}")
endif()
set(target_dir "${PROJECT_BINARY_DIR}/target")
if(DEFINED ENV{CARGO_TARGET_DIR})
  set(target_dir "$ENV{CARGO_TARGET_DIR}")
endif()
string(REGEX REPLACE "^dev$" debug folder "${profile}")

# What follows lays out an installation, so that its own file can define the targets.
set(SONAME libferrymq.so.0)
if(APPLE)
  set(SONAME libferrymq.dylib)
endif()
set(lib "${PROJECT_BINARY_DIR}/lib")
add_custom_target(ferrymq_cargo
  COMMAND "${FERRYMQ_CARGO}" build --locked --lib --no-default-features
    "--features=$ENV{FERRYMQ_FEATURES}" --profile "${profile}" --target-dir "${target_dir}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different
    "${target_dir}/${folder}/libferrymq${CMAKE_SHARED_LIBRARY_SUFFIX}" "${lib}/${SONAME}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink
    "${target_dir}/${folder}/libferrymq.a" "${lib}/libferrymq.a"
  BYPRODUCTS "${lib}/${SONAME}" "${lib}/libferrymq.a"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)
file(COPY include DESTINATION "${PROJECT_BINARY_DIR}")
configure_file(packaging/ferrymqConfig.cmake.in "${lib}/cmake/ferrymq/ferrymqConfig.cmake" @ONLY)
include("${lib}/cmake/ferrymq/ferrymqConfig.cmake")
foreach(target ferrymq::ferrymq ferrymq::static)
  set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL TRUE)
  add_dependencies(${target} ferrymq_cargo)
endforeach()
