# For FetchContent and add_subdirectory. The compiler launcher must exist before anything is compiled,
# so this builds the project with cargo at once, and then gives what find_package(dclib) does.
cmake_minimum_required(VERSION 3.22)
project(dclib LANGUAGES NONE)

set(prefix "${PROJECT_BINARY_DIR}/prefix")
set(cargo_folder "$ENV{CARGO_TARGET_DIR}")
if(NOT cargo_folder)
  set(cargo_folder "${PROJECT_BINARY_DIR}/cargo")
endif()

message(STATUS "dclib: building hetero-dc and libdclib, which takes a few minutes the first time")
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO_TARGET_DIR=${cargo_folder}"
          "${PROJECT_SOURCE_DIR}/scripts/install.sh" "${prefix}"
  COMMAND_ERROR_IS_FATAL ANY)

include("${prefix}/lib/cmake/dclib/dclibConfig.cmake")
set(dclib_DIR "${prefix}/lib/cmake/dclib" CACHE PATH "Where find_package(dclib) looks")
