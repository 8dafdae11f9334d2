#pragma once

#include <cstddef>
#include <cstdint>

/// The layout of the parts of XLA's foreign function interface that a handler needs, so that a
/// build needs no JAX. Later versions only add fields at the ends.
namespace ndk::python::xla {

constexpr int kMajorVersion = 0;
constexpr int kMinorVersion = 3;

/// Starts every structure.
struct Header {
  std::size_t size;
  struct Extension* extension = nullptr;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

/// A call that has one of this kind only asks for `metadata`.
struct Extension {
  static constexpr int kMetadata = 1;
  std::size_t size;
  int kind;
  Extension* next;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  int type;
  void* data;
  std::int64_t rank;
  const std::int64_t* dims;
};

struct Buffers {
  Header header;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* buffers;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Attributes {
  static constexpr int kText = 4;
  Header header;
  std::int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct Error;

struct ErrorRequest {
  static constexpr int kUnknown = 2;
  Header header;
  const char* message;
  int code;
};

struct StreamRequest {
  Header header;
  void* context;
  void* stream;
};

struct Api {
  Header header;
  Version version;
  const void* internals;
  Error* (*createError)(ErrorRequest*);
  void* unused[3];
  Error* (*getStream)(StreamRequest*);
};

struct CallFrame {
  Header header;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace ndk::python::xla
