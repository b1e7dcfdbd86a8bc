cmake_minimum_required(VERSION 3.25)
project(primes LANGUAGES CXX)

find_package(xrun REQUIRED COMPONENTS runner)

add_executable(primes primes.cpp)
target_link_libraries(primes PRIVATE xrun::runner)
