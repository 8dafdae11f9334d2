#pragma once

#include <string>
#include <string_view>

#include "runtime/descriptor/descriptor.h"

/// The stored form of descriptors, for compiled objects and the disk cache. It starts with a magic
/// number, a format version, its own length and a checksum. Equal values give equal bytes.
/// `Variant::entries` is left out.
namespace ndk::rt {

std::string serialise(const Descriptor& descriptor);
std::string serialise(const Variant& variant);

/// These throw `Error` for bytes that are damaged or of a newer format. Every index in what they
/// return is in range.
Descriptor deserialiseDescriptor(std::string_view bytes);
Variant deserialiseVariant(std::string_view bytes, const Signature& signature);

/// The stored form that starts at `start`, going by the length that it holds.
std::string_view storedAt(const void* start);

}  // namespace ndk::rt
