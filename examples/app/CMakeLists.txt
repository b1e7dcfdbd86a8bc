cmake_minimum_required(VERSION 3.25)
project(descent LANGUAGES CXX)

find_package(xrun REQUIRED COMPONENTS runner)

add_executable(descent descent.cpp)
target_link_libraries(descent PRIVATE xrun::runner)
