cmake_minimum_required(VERSION 3.20)
project(uses_ferrymq C)

find_package(ferrymq CONFIG REQUIRED)
foreach(target ferrymq static)
  add_executable(with_${target} ${SOURCE})
  target_link_libraries(with_${target} ferrymq::${target})
endforeach()
