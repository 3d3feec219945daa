#include "dataset.h"

#include <arpa/inet.h>
#include <zlib.h>

#include <algorithm>

#include "mortise/host/uri.h"
#include "training/random_stream.h"

namespace mortise::train {
namespace {

constexpr uint32_t kMostExamples = 1'000'000;
constexpr size_t kChunk = 1 << 20;

// The content of a gzip file, from its start on.
class Gunzip {
 public:
  Gunzip(const Context& context, Reader& reader)
      : context_(context), reader_(reader), input_(kChunk, '\0') {
    state_ = inflateInit2(&stream_, MAX_WBITS + 16);
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  // Shorter only at the end, where the checksum has been verified.
  absl::StatusOr<std::string> Next(size_t size) {
    std::string content;
    content.reserve(size);
    while (content.size() < size) {
      MORTISE_RETURN_IF_ERROR(Refill());
      if (state_ == Z_STREAM_END) {
        if (stream_.avail_in == 0) break;
        inflateReset(&stream_);  // Another member follows.
      }
      const size_t done = content.size();
      content.resize(std::min(size, done + kChunk));
      stream_.next_out = reinterpret_cast<Bytef*>(&content[done]);
      stream_.avail_out = content.size() - done;
      state_ = inflate(&stream_, Z_NO_FLUSH);
      content.resize(content.size() - stream_.avail_out);
      if (state_ == Z_BUF_ERROR) {
        return Error(MORTISE_DATA_LOSS, "the gzip data is truncated");
      }
      if (state_ != Z_OK && state_ != Z_STREAM_END) {
        return Error(MORTISE_DATA_LOSS, "it is not valid gzip: ",
                     stream_.msg ? stream_.msg : zError(state_));
      }
    }
    return content;
  }

 private:
  absl::Status Refill() {
    if (stream_.avail_in > 0) return absl::OkStatus();
    MORTISE_ASSIGN_OR_RETURN(stream_.avail_in,
                             reader_.ReadAt(context_, offset_, input_));
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    offset_ += stream_.avail_in;
    return absl::OkStatus();
  }

  const Context& context_;
  Reader& reader_;
  std::string input_;
  uint64_t offset_ = 0;
  z_stream stream_{};
  int state_;
};

absl::StatusOr<uint32_t> NextWord(Gunzip& file) {
  uint32_t word = 0;
  MORTISE_ASSIGN_OR_RETURN(const std::string bytes, file.Next(sizeof word));
  if (bytes.copy(reinterpret_cast<char*>(&word), sizeof word) < sizeof word) {
    return Error(MORTISE_DATA_LOSS, "the IDX header is truncated");
  }
  return ntohl(word);
}

// An IDX file is big-endian words for its type and rank and for each dimension,
// and then the elements. Gives those, for bytes of the shape [count, item...].
absl::StatusOr<std::string> ParseIdx(Gunzip& file, const Shape& item) {
  const uint32_t wanted = 0x801 + item.size();
  MORTISE_ASSIGN_OR_RETURN(const uint32_t magic, NextWord(file));
  if (magic != wanted) {
    return Error(MORTISE_DATA_LOSS, "it is no IDX file of bytes with rank ",
                 item.size() + 1, ": it starts with 0x", absl::Hex(magic),
                 ", not 0x", absl::Hex(wanted));
  }
  MORTISE_ASSIGN_OR_RETURN(const uint32_t count, NextWord(file));
  if (count == 0 || count > kMostExamples) {
    return Error(MORTISE_INVALID_ARGUMENT, "it claims ", count,
                 " examples, and must have from 1 to ", kMostExamples);
  }
  for (const int64_t side : item) {
    MORTISE_ASSIGN_OR_RETURN(const uint32_t found, NextWord(file));
    if (found != side) {
      return Error(MORTISE_INVALID_ARGUMENT, "its images have a side of ",
                   found, ", not ", side);
    }
  }
  const size_t size = count * ElementCount(item);
  MORTISE_ASSIGN_OR_RETURN(std::string elements, file.Next(size + 1));
  if (elements.size() != size) {
    return Error(MORTISE_DATA_LOSS, "it holds ",
                 elements.size() < size ? "less" : "more", " than the ", count,
                 " examples that it claims");
  }
  return elements;
}

absl::StatusOr<std::string> ReadIdx(const Context& context, const Host& host,
                                    const std::string& uri, const Shape& item) {
  MORTISE_ASSIGN_OR_RETURN(
      const auto reader,
      host.files().OpenReader(
          context, uri,
          {.access = MORTISE_ACCESS_SEQUENTIAL, .first_size = kChunk}));
  Gunzip file(context, *reader);
  absl::StatusOr<std::string> elements = ParseIdx(file, item);
  MORTISE_RETURN_IF_ERROR(WithPrefix(elements.status(), Quote(uri)));
  return elements;
}

using training::RandomStream;

// A figure keeps this far from the edges, and is shifted by at most as much.
constexpr int64_t kMargin = 3;

// Which pixels belong to the figure of a class.
std::vector<bool> FigureOf(int64_t label) {
  constexpr int64_t kBars = 4, kLength = 12, kWidth = 2;
  constexpr int64_t kRoom = kSide - 2 * kMargin;
  RandomStream random(0, RandomStream::kFigures, label);
  std::vector<bool> figure(kPixels);
  for (int64_t bar = 0; bar < kBars; ++bar) {
    const bool upright = random.Below(2) == 0;
    const int64_t rows = upright ? kLength : kWidth;
    const int64_t columns = upright ? kWidth : kLength;
    const uint64_t top = kMargin + random.Below(kRoom - rows + 1);
    const uint64_t left = kMargin + random.Below(kRoom - columns + 1);
    for (int64_t i = 0; i < rows * columns; ++i)
      figure[(top + i / columns) * kSide + left + i % columns] = true;
  }
  return figure;
}

}  // namespace

Examples DrawExamples(std::string_view part) {
  const bool for_training = part == "train";
  std::vector<std::vector<bool>> figures(kClasses);
  for (int64_t label = 0; label < kClasses; ++label)
    figures[label] = FigureOf(label);
  RandomStream random(0, RandomStream::kPictures, for_training);
  const auto shift = [&] {
    return static_cast<int64_t>(random.Below(2 * kMargin + 1)) - kMargin;
  };
  Examples examples;
  for (int64_t i = 0; i < (for_training ? 6000 : 1000); ++i) {
    const int64_t label = i % kClasses;
    const int64_t down = shift();
    const int64_t offset = down * kSide + shift();
    examples.labels.push_back(static_cast<char>(label));
    for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
      const bool lit = figures[label][(pixel - offset + kPixels) % kPixels];
      const uint64_t grey = (lit ? 156 : 0) + random.Below(100);
      examples.pixels.push_back(static_cast<char>(grey));
    }
  }
  return examples;
}

absl::StatusOr<Examples> ReadExamples(const Context& context, const Host& host,
                                      std::string_view directory,
                                      std::string_view part) {
  const std::string images =
      Join(directory, Cat(part, "-images-idx3-ubyte.gz"));
  const std::string labels =
      Join(directory, Cat(part, "-labels-idx1-ubyte.gz"));
  Examples examples;
  MORTISE_ASSIGN_OR_RETURN(examples.pixels,
                           ReadIdx(context, host, images, {kSide, kSide}));
  MORTISE_ASSIGN_OR_RETURN(examples.labels, ReadIdx(context, host, labels, {}));
  if (std::ssize(examples.pixels) != examples.count() * kPixels) {
    return Error(MORTISE_INVALID_ARGUMENT, Quote(images), " has ",
                 examples.pixels.size() / kPixels, " images, but ",
                 Quote(labels), " has ", examples.count(), " labels");
  }
  for (int64_t i = 0; i < examples.count(); ++i) {
    if (const int label = static_cast<uint8_t>(examples.labels[i]);
        label >= kClasses) {
      return Error(MORTISE_INVALID_ARGUMENT, Quote(labels), ": example ", i,
                   " has the label ", label, ", and there are ", kClasses,
                   " classes");
    }
  }
  return examples;
}

}  // namespace mortise::train
