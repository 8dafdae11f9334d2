#include "runtime/descriptor/message.h"

namespace ndk::rt {

std::string toString(Shape shape) {
  std::string text = "(";
  for (const std::int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(extent);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace ndk::rt
