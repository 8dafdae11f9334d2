#include "runtime/descriptor/serialise.h"

#include <bit>
#include <concepts>
#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/descriptor/message.h"
#include "runtime/descriptor/validate.h"

namespace ndk::rt {
namespace {

/// Every version up to this one must always load. From version 2 on, a record starts with its
/// number of fields, so one can be added at its end: an older record leaves it at its default.
constexpr std::uint32_t kVersion = 2;
constexpr std::uint32_t kDescriptorMagic = 0x444b444e;  // "NDKD"
constexpr std::uint32_t kVariantMagic = 0x564b444e;     // "NDKV"
constexpr int kDeepestNesting = 64;

/// The same in every version.
struct Header {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t length;    ///< With the header.
  std::uint64_t checksum;  ///< Of what follows it.
};
static_assert(sizeof(Header) == 24 && std::endian::native == std::endian::little);

/// FNV-1a.
std::uint64_t checksumOf(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

/// What is stored of each record, in order.
template <class Record>
auto fieldsOf(Record& r) {
  using T = std::remove_const_t<Record>;
  if constexpr (std::same_as<T, SizeNode>) {
    return std::tie(r.op, r.a, r.b, r.c);
  } else if constexpr (std::same_as<T, Dim>) {
    return std::tie(r.kind, r.size, r.text);
  } else if constexpr (std::same_as<T, Parameter>) {
    return std::tie(r.name, r.role, r.type, r.generic, r.leading, r.dims, r.initialised,
                    r.defaultBits, r.defaultType);
  } else if constexpr (std::same_as<T, Axis>) {
    return std::tie(r.name, r.begin, r.end, r.step, r.text);
  } else if constexpr (std::same_as<T, Signature>) {
    return std::tie(r.name, r.file, r.text, r.parameters, r.results, r.dummies, r.generics,
                    r.leading, r.axes, r.sizes);
  } else if constexpr (std::same_as<T, Site>) {
    return std::tie(r.kind, r.line, r.column, r.sourceLine, r.subject, r.rank, r.file, r.axes);
  } else if constexpr (std::same_as<T, LaunchCheck>) {
    return std::tie(r.site, r.holds, r.index, r.shape, r.axes, r.item);
  } else if constexpr (std::same_as<T, Word>) {
    return std::tie(r.kind, r.index);
  } else if constexpr (std::same_as<T, Step>) {
    return std::tie(r.kind, r.when, r.function, r.grid[0], r.grid[1], r.grid[2], r.threads, r.work,
                    r.words, r.count, r.body, r.variable);
  } else if constexpr (std::same_as<T, Variant>) {
    return std::tie(r.target, r.sizes, r.guards, r.sites, r.checks, r.overwritten, r.temporaries,
                    r.steps, r.canFail, r.prints, r.functions, r.code, r.isOpenEnded);
  } else {
    return std::tie(r.signature, r.variants);
  }
}

template <class Record>
constexpr std::size_t kFieldCount = std::tuple_size_v<decltype(fieldsOf(std::declval<Record&>()))>;

template <class Record>
struct FieldCount {
  std::size_t value;
};

/// Version 1 does not store how many fields each record has.
constexpr std::tuple kCountsInVersion1{
    FieldCount<SizeNode>{4},    FieldCount<Dim>{3},        FieldCount<Parameter>{7},
    FieldCount<Axis>{5},        FieldCount<Signature>{10}, FieldCount<Site>{6},
    FieldCount<LaunchCheck>{4}, FieldCount<Word>{2},       FieldCount<Step>{11},
    FieldCount<Variant>{12},    FieldCount<Descriptor>{2}};

template <class Record>
constexpr std::size_t kFieldsInVersion1 = std::get<FieldCount<Record>>(kCountsInVersion1).value;

/// In version 1, a repeat's variable is its depth.
void numberVariables(std::vector<Step>& steps, int depth) {
  for (Step& step : steps) {
    if (step.kind == StepKind::Repeat) step.variable = depth;
    numberVariables(step.body, depth + 1);
  }
}

/// The last value of each enumeration.
constexpr std::tuple kLastValues{true,
                                 SizeOp::Wrap,
                                 Dim::Kind::Broadcast,
                                 Role::Scratch,
                                 DType::Complex128,
                                 Site::Kind::Shape,
                                 Word::Kind::Tag,
                                 StepKind::Resident,
                                 Target::CudaSim};

[[noreturn]] void refuseDamaged(std::string_view reason) {
  throw Error(join("the compiled kernel is damaged: ", reason));
}

/// Integers are zigzag varints. Strings and lists start with their length.
class Writer {
 public:
  std::string bytes = std::string(sizeof(Header), '\0');

  void write(const std::string& text) {
    write(text.size());
    bytes += text;
  }

  template <class Item>
  void write(const std::vector<Item>& items) {
    write(items.size());
    for (const Item& item : items) write(item);
  }

  template <class Value>
  void write(const Value& value) {
    if constexpr (std::is_class_v<Value>) {
      write(kFieldCount<Value>);
      std::apply([this](const auto&... fields) { (this->write(fields), ...); }, fieldsOf(value));
    } else {
      const auto number = static_cast<std::int64_t>(value);
      std::uint64_t rest = static_cast<std::uint64_t>(number) << 1 ^ (number >> 63);
      for (; rest >= 128; rest >>= 7) bytes += static_cast<char>(rest | 128);
      bytes += static_cast<char>(rest);
    }
  }
};

class Reader {
 public:
  Reader(std::string_view bytes, std::uint32_t version) : rest_(bytes), version_(version) {}
  bool atEnd() const { return rest_.empty(); }

  void read(std::string& text) {
    text = rest_.substr(0, readLength());
    rest_.remove_prefix(text.size());
  }

  template <class Item>
  void read(std::vector<Item>& items) {
    if (++nesting_ > kDeepestNesting) refuseDamaged("its steps nest too deeply");
    for (std::size_t count = readLength(); count > 0; --count) read(items.emplace_back());
    --nesting_;
  }

  template <class Value>
  void read(Value& value) {
    if constexpr (std::is_class_v<Value>) {
      readRecord(value);
    } else {
      const std::int64_t number = readInteger();
      if (!fits<Value>(number)) refuseDamaged("it holds a value that is out of range");
      value = static_cast<Value>(number);
    }
  }

 private:
  template <class Record>
  void readRecord(Record& record) {
    std::size_t left = version_ == 1 ? kFieldsInVersion1<Record> : readLength();
    if (left > kFieldCount<Record>)
      throw Error("the kernel was compiled by a newer ndkc: it uses what this runtime lacks");
    const auto readField = [&](auto& field) {
      if (left == 0) return;
      --left;
      this->read(field);
    };
    std::apply([&](auto&... fields) { (readField(fields), ...); }, fieldsOf(record));
    if constexpr (std::same_as<Record, Variant>) {
      if (version_ == 1) numberVariables(record.steps, 0);
    }
  }

  template <class Value>
  static bool fits(std::int64_t number) {
    if constexpr (std::signed_integral<Value>) {
      return std::in_range<Value>(number);
    } else if constexpr (std::same_as<Value, std::uint64_t>) {
      return true;
    } else {
      return number >= 0 && number <= static_cast<int>(std::get<Value>(kLastValues));
    }
  }

  std::int64_t readInteger() {
    std::uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      bits |= std::uint64_t{byte & 127U} << shift;
      if (byte < 128) return static_cast<std::int64_t>(bits >> 1 ^ -(bits & 1));
    }
    refuseDamaged("a number in it does not end");
  }

  std::size_t readLength() {
    const auto length = static_cast<std::size_t>(readInteger());
    if (length > rest_.size()) refuseDamaged("a list in it runs past its end");
    return length;
  }

  std::string_view rest_;
  std::uint32_t version_;
  int nesting_ = 0;
};

template <class Value>
std::string store(const Value& value, std::uint32_t magic) {
  Writer writer;
  writer.write(value);
  const Header header{magic, kVersion, writer.bytes.size(),
                      checksumOf(std::string_view(writer.bytes).substr(sizeof(Header)))};
  std::memcpy(writer.bytes.data(), &header, sizeof header);
  return std::move(writer.bytes);
}

template <class Value>
Value restore(std::string_view bytes, std::uint32_t magic) {
  Header header{};
  if (bytes.size() < sizeof header) refuseDamaged("it is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != magic || header.version == 0) refuseDamaged("it does not start as one does");
  if (header.version > kVersion) {
    throw Error(join("the kernel was compiled by a newer ndkc: its format is version ",
                     header.version, ", and this runtime reads up to version ", kVersion));
  }
  if (header.length != bytes.size()) refuseDamaged("its length is wrong");
  bytes.remove_prefix(sizeof header);
  if (header.checksum != checksumOf(bytes)) refuseDamaged("its checksum is wrong");
  Reader reader(bytes, header.version);
  Value value;
  reader.read(value);
  if (!reader.atEnd()) refuseDamaged("something follows its end");
  return value;
}

void requireWellFormed(bool holds) {
  if (!holds) refuseDamaged("an index in it is out of range");
}

}  // namespace

std::string serialise(const Descriptor& descriptor) { return store(descriptor, kDescriptorMagic); }

std::string serialise(const Variant& variant) { return store(variant, kVariantMagic); }

Descriptor deserialiseDescriptor(std::string_view bytes) {
  auto descriptor = restore<Descriptor>(bytes, kDescriptorMagic);
  requireWellFormed(isWellFormed(descriptor.signature));
  for (const Variant& variant : descriptor.variants) {
    requireWellFormed(isWellFormed(variant, descriptor.signature));
  }
  return descriptor;
}

Variant deserialiseVariant(std::string_view bytes, const Signature& signature) {
  auto variant = restore<Variant>(bytes, kVariantMagic);
  requireWellFormed(isWellFormed(variant, signature));
  return variant;
}

std::string_view storedAt(const void* start) {
  Header header{};
  std::memcpy(&header, start, sizeof header);
  const bool isOurs = header.magic == kDescriptorMagic || header.magic == kVariantMagic;
  return {static_cast<const char*>(start), isOurs ? header.length : sizeof header};
}

}  // namespace ndk::rt
