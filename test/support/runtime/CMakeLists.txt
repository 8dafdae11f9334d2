# Once a test has opened it by its file name, the runtime finds it under the driver's name.
add_library(ndk_mock_cuda MODULE mock_cuda.cpp)
target_include_directories(ndk_mock_cuda PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_options(ndk_mock_cuda PRIVATE -Wl,-soname,libcuda.so.1)
add_dependencies(test_mock_gpu ndk_mock_cuda)

# Built here, so that these kernels can be run on a host that has a GPU but no compiler.
set(kernels ${PROJECT_SOURCE_DIR}/test/unit/cpp_api/kernels)
set(workloads ${PROJECT_SOURCE_DIR}/test/workloads)
ndk_add_kernels(test_cpp_api ${workloads}/outer_product.ndk ${workloads}/funky_product.ndk
                ${workloads}/mesh_grid.ndk ${kernels}/forms.ndk)
ndk_add_kernels(test_cpp_api ${kernels}/generic.ndk DEFINE T=float64 k=2)

add_executable(launch_cost launch_cost.cpp)
target_include_directories(launch_cost PRIVATE ${PROJECT_SOURCE_DIR})
ndk_add_kernels(launch_cost ${workloads}/outer_product.ndk ${workloads}/dot.ndk)
