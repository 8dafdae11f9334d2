cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES CXX)

find_package(ndkernel REQUIRED)
add_executable(app main.cpp)
ndk_add_kernels(app outer_product.ndk)
