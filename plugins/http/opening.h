// The first request for a file, and what its reply can be trusted to say.

#ifndef MORTISE_PLUGINS_HTTP_OPENING_H_
#define MORTISE_PLUGINS_HTTP_OPENING_H_

#include <memory>
#include <optional>

#include "files/reader.h"
#include "resource.h"

namespace mortise::http {

// A reply of which the headers have come.
struct Answer {
  FileInfo file;
  std::unique_ptr<objects::Attempt> body;
  // Set if the body is a part of the file. Otherwise it is meant to be all.
  std::optional<objects::ContentRange> part;

  bool strong_tag = false;
  bool refuses_ranges = false;  // It has said or shown that it gives none.
  // For a body of unknown size: whether it could be cut and still end well.
  bool end_in_doubt = false;
  // For a body of unknown size: the size at which it may be only the range that
  // was asked for, from a server that does not say so.
  std::optional<uint64_t> doubtful_size;
};

// Asks for the whole file, as curl would. Here and below, the answer has the
// attributes among the MORTISE_FILE_ bits of `wanted`.
absl::StatusOr<Answer> AskForAll(const Context& context, Resource& resource,
                                 uint64_t wanted = 0);

// Asks for a range. If the server refuses it, or answers in a way that leaves
// the size of the file or the place of the bytes in doubt, asks for the whole.
absl::StatusOr<Answer> AskForRange(const Context& context, Resource& resource,
                                   objects::FirstRange range, uint64_t wanted);

// Whether the server shows that the file has a byte at `offset`. It is asked
// once, and a failure counts as no.
bool HasByteAt(const Context& context, Resource& resource, uint64_t offset);

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_OPENING_H_
