// The answering side of the protocol. The helper serves its plugin with it, and
// the host its services.

#ifndef MORTISE_HOST_ISOLATION_SERVER_H_
#define MORTISE_HOST_ISOLATION_SERVER_H_

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <variant>

#include "base/mutex.h"
#include "isolation/wire.h"

namespace mortise::host {

// The shared memory of one call.
struct Window {
  std::span<char> bytes;
  // How much of `bytes` is ready for the caller, who may copy it at once.
  std::atomic<uint64_t>& ready;
};

// One request that is being answered, and the reply so far.
struct Question {
  const Context& context;
  Decoder arguments;
  Window window;
  Encoder results{};
  uint64_t window_count = 0;  // How many bytes the reply has in the window.

  // Decodes the remaining arguments, and fails unless that uses them all up.
  template <typename... Values>
  absl::Status Read(Values&... values) {
    return arguments(values...).ok_and_done() ? absl::OkStatus() : Malformed();
  }
  template <typename... Values>
  absl::Status Answer(const Values&... values) {
    results(values...);
    return absl::OkStatus();
  }
  // Gives a part of the window, or an error if the request reaches outside it.
  absl::StatusOr<std::span<char>> WindowPart(uint64_t start,
                                             uint64_t size) const;
  static absl::Status Malformed();
};

// Answers requests, and owns the objects that the other side has opened. It
// knows each by an id, which is never used twice. A malformed request gets an
// error. Thread-safe.
class Server {
 public:
  // Makes the server of a host, which offers its services to the plugin.
  explicit Server(Services services) : services_(services) {}
  // Makes the server of a helper. `load` is called once, when the plugin is
  // first asked for.
  explicit Server(
      std::function<absl::StatusOr<std::shared_ptr<Provider>>()> load)
      : load_(std::move(load)) {}
  ~Server() { ReleaseAll(); }

  // Gives the reply to a request.
  std::string Handle(const Context& context, std::string_view request,
                     Window window);
  // Releases every object, the newest first, so that children go before
  // parents.
  void ReleaseAll();

 private:
  // A writer or a cursor, which must be used one call at a time. The mutex
  // ensures that even if the other side breaks the rule.
  template <typename T>
  struct Serial {
    explicit Serial(std::unique_ptr<T> own) : object(std::move(own)) {}
    Mutex mutex;
    std::unique_ptr<T> object ABSL_GUARDED_BY(mutex);
  };
  // A cursor, with the part of its last batch that did not fit in a reply.
  struct Listing final : Serial<Cursor> {
    using Serial::Serial;
    std::vector<Entry> unsent ABSL_GUARDED_BY(mutex);
  };
  struct Blob {
    std::string bytes;
  };
  template <typename... Types>
  using OneOf = std::variant<std::shared_ptr<Types>...>;
  using Object = OneOf<FileSystem, Reader, Serial<Writer>, Listing, Driver,
                       Device, Memory, Kernel, Blob>;

  absl::Status Dispatch(Question& question);
  // These two serve the object with id 0, in a helper and in a host.
  absl::Status ServeSelf(Verb verb, Question& question);
  absl::Status ServeService(Verb verb, Question& question);
  absl::Status Serve(FileSystem& fs, Verb verb, Question& question);
  absl::Status Serve(Reader& reader, Verb verb, Question& question);
  absl::Status Serve(Serial<Writer>& writer, Verb verb, Question& question);
  absl::Status Serve(Listing& listing, Verb verb, Question& question);
  absl::Status Serve(Driver& driver, Verb verb, Question& question);
  absl::Status Serve(Device& device, Verb verb, Question& question);
  absl::Status Serve(Compiler& compiler, Verb verb, Question& question);
  static absl::Status Serve(Blob& blob, Verb verb, Question& question);
  absl::Status Launch(Device& device, Question& question);
  // Serves kCompile and kLoad.
  absl::Status Compile(Compiler& compiler, Verb verb, Question& question);

  // Keeps an object, and gives its id.
  absl::StatusOr<uint64_t> Add(Object object);
  // Answers with the id of a new object, and then the other values.
  template <typename... Values>
  absl::Status AnswerWith(Question& question, Object object,
                          const Values&... values) {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t id, Add(std::move(object)));
    return question.Answer(id, values...);
  }
  std::optional<Object> Find(uint64_t id, bool remove = false);
  // Gives null if there is no such object of that type. The pointer is valid
  // until the other side releases the object.
  template <typename T>
  T* FindAs(uint64_t id) {
    const std::optional<Object> object = Find(id);
    const auto* typed =
        object ? std::get_if<std::shared_ptr<T>>(&*object) : nullptr;
    return typed ? typed->get() : nullptr;
  }
  // Turns an operand that was sent back into memory and an offset.
  absl::StatusOr<Operand> Raise(WireOperand operand);
  // Decodes the graph in a blob, and empties the blob.
  absl::StatusOr<Graph> TakeGraph(uint64_t blob_id);

  std::optional<Services> services_;
  std::function<absl::StatusOr<std::shared_ptr<Provider>>()> load_;
  std::once_flag loaded_;
  absl::StatusOr<std::shared_ptr<Provider>> provider_;
  Mutex mutex_;
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 1;
  std::map<uint64_t, Object> objects_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_SERVER_H_
