#include "compiler/variant/remark.h"

#include <fmt/format.h>

#include "compiler/ir/printer.h"

namespace ndk::middle {
namespace {

using namespace ir;

#define NDK_NAME(name) #name,
constexpr const char* kKindNames[] = {NDK_REMARK_KINDS(NDK_NAME)};
#undef NDK_NAME

}  // namespace

Remark verdictOnAxis(std::string axis, const Obstacle& obstacle) {
  if (!obstacle) return {Remark::VectorAxis, SiteId::None, std::move(axis)};
  return {Remark::ScalarAxis, SiteId::None, std::move(axis), 0, {*obstacle}};
}

Remark verdictOnLoop(SiteId site, std::string variable, const Obstacle& obstacle) {
  if (!obstacle) return {Remark::VectorLoop, site, std::move(variable)};
  return {Remark::ScalarLoop, site, std::move(variable), 0, {*obstacle}};
}

std::string printRecord(const Remark& remark) {
  std::vector<std::string> fields;
  if (remark.role != Role::Main) fields.emplace_back(nameOfRole(remark.role));
  if (!remark.subject.empty()) fields.push_back(remark.subject);
  if (remark.count != 0 || remark.kind == Remark::FixedSize)
    fields.push_back(std::to_string(remark.count));
  for (const Remark& part : remark.parts) fields.push_back(printRecord(part));
  const char* name = kKindNames[remark.kind];
  return fields.empty() ? name : fmt::format("{}({})", name, fmt::join(fields, ", "));
}

}  // namespace ndk::middle
