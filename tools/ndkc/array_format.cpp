#include "tools/ndkc/array_format.h"

#include "tools/ndkc/number_format.h"

namespace ndk::cli {
namespace {

constexpr std::int64_t kMostShown = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;
constexpr std::int64_t kEllipsis = -1;

class Layout {
 public:
  explicit Layout(const HostArray& array) : array_(array) {
    std::vector<Bits> values;
    collect(0, 0, values);
    words_ = formatElements(values, array.type());
    writeDim(0);
  }

  std::string text() && { return std::move(text_); }

 private:
  std::vector<std::int64_t> shownIndices(int dim) const {
    const std::int64_t extent = array_.shape()[dim];
    std::vector<std::int64_t> indices;
    for (std::int64_t i = 0; i < extent; ++i) {
      if (i == kEdgeItems && extent > 2 * kEdgeItems && array_.size() > kMostShown) {
        indices.push_back(kEllipsis);
        i = extent - kEdgeItems;
      }
      indices.push_back(i);
    }
    return indices;
  }

  void collect(int dim, std::int64_t offset, std::vector<Bits>& values) const {
    if (dim == array_.rank()) return values.push_back(array_.at(offset));
    for (const std::int64_t i : shownIndices(dim)) {
      if (i != kEllipsis) collect(dim + 1, offset + i * array_.strides()[dim], values);
    }
  }

  void writeDim(int dim) {
    const int inner = array_.rank() - 1 - dim;
    text_ += '[';
    for (const std::int64_t i : shownIndices(dim)) {
      if (inner == 0) {
        writeWord(i == kEllipsis ? "..." : words_[nextWord_++], i == 0);
        continue;
      }
      if (i != 0) text_.append(inner, '\n').append(dim + 1, ' ');
      if (i == kEllipsis) {
        text_ += "...";
      } else {
        writeDim(dim + 1);
      }
    }
    text_ += ']';
  }

  /// Leaves room on the line for every closing bracket.
  void writeWord(const std::string& word, bool first) {
    if (!first) {
      text_ += ' ';
      const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
      if (column + word.size() + array_.rank() > kLineWidth) {
        text_.erase(text_.find_last_not_of(' ') + 1);
        text_.append("\n").append(array_.rank(), ' ');
      }
    }
    text_ += word;
  }

  const HostArray& array_;
  std::vector<std::string> words_;
  std::size_t nextWord_ = 0;
  std::string text_;
};

}  // namespace

std::string formatArray(const HostArray& array) {
  if (array.rank() == 0) return formatScalar(array.at(0), array.type());
  if (array.size() == 0) return "[]";
  return Layout(array).text();
}

}  // namespace ndk::cli
