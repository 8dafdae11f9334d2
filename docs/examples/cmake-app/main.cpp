#include <iostream>
#include <vector>

#include "outer_product.h"

int main() try {
  ndk::Array<float, 1> x0 = ndk::to_device(std::vector<float>{1, 2, 3});
  ndk::Array<float, 1> x1 = ndk::to_device(std::vector<float>{10, 20});
  ndk::Array<float, 2> result = kernels::outer_product(x0, x1);

  std::cout << "on " << result.device().name() << ":";
  for (float value : result.to_vector()) std::cout << ' ' << value;
  std::cout << '\n';
} catch (const ndk::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
