cmake_minimum_required(VERSION 3.20)
project(c_app LANGUAGES C)

find_package(ndkernel REQUIRED)
add_executable(c_app main.c)
ndk_add_kernels(c_app axpy.ndk)
