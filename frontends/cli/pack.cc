// `mortise pack DIR OUT`.

#include <unistd.h>

#include <deque>
#include <future>

#include "base/allowance.h"
#include "base/block.h"
#include "commands.h"
#include "mortise/host/uri.h"
#include "packing_list.h"
#include "zip_writer.h"

namespace mortise::cli {
namespace {

constexpr size_t kPackBlock = ZipWriter::kLarge;

// A file that is open, with its first block. A directory has neither.
struct Started {
  std::unique_ptr<Reader> reader;
  std::string start;
};

absl::StatusOr<Started> Start(const Context& context, FileSystem& files,
                              const std::string& uri) {
  Started file;
  if (uri.ends_with('/')) return file;
  MORTISE_ASSIGN_OR_RETURN(
      file.reader, files.OpenReader(context, uri,
                                    {.access = MORTISE_ACCESS_SEQUENTIAL,
                                     .first_size = kPackBlock}));
  const int64_t size = file.reader->info().size;
  file.start.resize(size < 0 ? kPackBlock
                             : std::min<uint64_t>(size, kPackBlock));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           file.reader->ReadAt(context, 0, file.start));
  file.start.resize(count);
  return file;
}

// Starts the files of a list, in order. While they are slow to start, as over a
// network, it works on the next few as the caller writes one. Otherwise a
// thread would cost more than the file.
class Supply {
 public:
  Supply(const Invocation& run, const std::string& directory,
         std::span<const std::string> names)
      : context_(&abandoned_, &run.context),
        files_(run.host.files()),
        directory_(directory),
        names_(names) {}
  ~Supply() { abandoned_ = true; }

  absl::StatusOr<Started> Next() {
    // A file for which no thread can be had is started when its turn comes.
    constexpr auto kPolicy = std::launch::async | std::launch::deferred;
    while (slow_ && !names_.empty() && ahead_.size() < most_ahead_) {
      // The URI is const so that a failed attempt cannot move it away.
      const std::string uri = TakeUri();
      ahead_.push_back(
          std::async(kPolicy, [this, uri] { return StartTimed(uri); }));
    }
    if (ahead_.empty()) return StartTimed(TakeUri());
    absl::StatusOr<Started> next = ahead_.front().get();
    ahead_.pop_front();
    return next;
  }

 private:
  std::string TakeUri() {
    const std::string& name = names_.front();
    names_ = names_.subspan(1);
    return Join(directory_, name);
  }

  absl::StatusOr<Started> StartTimed(const std::string& uri) {
    const auto before = Context::Clock::now();
    absl::StatusOr<Started> file = Start(context_, files_, uri);
    slow_ = Context::Clock::now() - before > std::chrono::microseconds(500);
    return file;
  }

  const size_t most_ahead_ = Allowance::Now().Threads(16, 1);
  std::atomic<bool> slow_ = true;
  std::atomic<bool> abandoned_ = false;
  const Context context_;
  FileSystem& files_;
  const std::string& directory_;
  std::span<const std::string> names_;
  // Last, since destroying it waits for threads that use the rest.
  std::deque<std::future<absl::StatusOr<Started>>> ahead_;
};

absl::Status WriteBundle(const Invocation& run, const std::string& directory,
                         const PackingList& list,
                         const Destination& destination, ZipWriter zip) {
  Supply supply(run, directory, list.names);
  const Block block(kPackBlock);
  ProgressBar bar(!run.arguments.quiet);
  auto progress = NewStruct<mortise_copy_progress>();
  progress.files_found = list.names.size();
  for (const std::string& name : list.names) {
    MORTISE_ASSIGN_OR_RETURN(const Started file, supply.Next());
    if (file.reader) {
      MORTISE_RETURN_IF_ERROR(
          destination.CheckApart(name, file.reader->info()));
    }
    uint64_t offset = file.start.size();
    const auto rest = [&]() -> absl::StatusOr<std::string_view> {
      MORTISE_ASSIGN_OR_RETURN(
          const uint64_t count,
          file.reader->ReadAt(run.context, offset, block.bytes()));
      offset += count;
      progress.bytes_done += count;
      bar.Update(progress);
      return block.first(count);
    };
    MORTISE_RETURN_IF_ERROR(zip.Add(name, file.start, rest));
    if (file.reader && std::cmp_less(offset, file.reader->info().size)) {
      return Error(MORTISE_DATA_LOSS, Quote(name), " ended after ", offset,
                   " of ", file.reader->info().size, " bytes");
    }
    ++progress.files_done;
    progress.bytes_done += file.start.size();
    bar.Update(progress);
  }
  return zip.Finish();
}

absl::Status PackInto(const Invocation& run, const std::string& directory,
                      const std::string& out) {
  const bool to_output = out == "-";
  if (to_output && isatty(STDOUT_FILENO)) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "standard output is a terminal; redirect it, or name a file");
  }
  const Destination destination(run.context, run.host, out);
  MORTISE_ASSIGN_OR_RETURN(
      const PackingList list,
      ListForPacking(run.context, run.host, directory, destination));
  std::unique_ptr<Writer> writer;
  if (!to_output) {
    constexpr uint64_t kLikelyHeaders = 256;
    MORTISE_ASSIGN_OR_RETURN(
        writer, run.host.files().OpenWriter(
                    run.context, out,
                    {.size_hint = list.content_size +
                                  kLikelyHeaders * list.names.size()}));
  }
  const auto sink = [&](std::string_view bytes) {
    if (writer) return writer->Write(run.context, bytes);
    run.console.Print(bytes);
    return run.context.Check();
  };
  MORTISE_RETURN_IF_ERROR(
      WriteBundle(run, directory, list, destination, ZipWriter(sink)));
  return writer ? writer->Commit(run.context).status() : absl::OkStatus();
}

}  // namespace

void Pack(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  run.console.Report(WithPrefix(PackInto(run, operands[0], operands[1]),
                                Cat("pack ", Quote(operands[0]))));
}

}  // namespace mortise::cli
