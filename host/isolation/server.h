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

#include "isolation/wire.h"

namespace mortise::host {

// The shared memory of one call.
struct Window {
  std::span<char> bytes;
  // How much of `bytes` is ready for the caller, who may copy it at once.
  std::atomic<uint64_t>& ready;
};

// One request, as it is being answered.
struct Question {
  const Context& context;
  Decoder arguments;
  Window window;
  Encoder results{};
  uint64_t window_count = 0;

  template <typename... Values>
  absl::Status Read(Values&... values) {
    return arguments(values...).ok_and_done() ? absl::OkStatus() : Malformed();
  }
  template <typename... Values>
  absl::Status Answer(const Values&... values) {
    results(values...);
    return absl::OkStatus();
  }
  absl::StatusOr<std::span<char>> WindowPart(uint64_t start,
                                             uint64_t size) const;
  static absl::Status Malformed();
};

// Thread-safe.
class Server {
 public:
  // In a host.
  explicit Server(Services services) : services_(services) {}
  // In a helper. `load` is called once, when the plugin is first asked for.
  explicit Server(
      std::function<absl::StatusOr<std::shared_ptr<Provider>>()> load)
      : load_(std::move(load)) {}
  ~Server() { ReleaseAll(); }

  // Gives the reply to a request.
  std::string Handle(const Context& context, std::string_view request,
                     Window window);
  void ReleaseAll();

 private:
  // For what is used one call at a time, whether or not the caller keeps to it.
  template <typename T>
  struct Serial {
    explicit Serial(std::unique_ptr<T> own) : object(std::move(own)) {}
    std::mutex mutex;
    std::unique_ptr<T> object;
  };
  struct Listing final : Serial<Cursor> {
    using Serial::Serial;
    std::vector<Entry> unsent;
  };
  template <typename... Types>
  using OneOf = std::variant<std::shared_ptr<Types>...>;
  using Object = OneOf<FileSystem, Reader, Serial<Writer>, Listing, Driver,
                       Device, Memory, Kernel>;

  absl::Status Dispatch(Question& question);
  absl::Status ServeSelf(Verb verb, Question& question);
  absl::Status ServeService(Verb verb, Question& question);
  absl::Status Serve(FileSystem& fs, Verb verb, Question& question);
  absl::Status Serve(Reader& reader, Verb verb, Question& question);
  absl::Status Serve(Serial<Writer>& writer, Verb verb, Question& question);
  absl::Status Serve(Listing& listing, Verb verb, Question& question);
  absl::Status Serve(Driver& driver, Verb verb, Question& question);
  absl::Status Serve(Device& device, Verb verb, Question& question);
  absl::Status Launch(Device& device, Question& question);

  absl::StatusOr<uint64_t> Add(Object object);
  // Answers with the id of a new object, and then the other values.
  template <typename... Values>
  absl::Status AnswerWith(Question& question, Object object,
                          const Values&... values) {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t id, Add(std::move(object)));
    return question.Answer(id, values...);
  }
  std::optional<Object> Find(uint64_t id, bool remove = false);
  // Null if there is no such object of that type.
  template <typename T>
  T* FindAs(uint64_t id) {
    const std::optional<Object> object = Find(id);
    const auto* typed =
        object ? std::get_if<std::shared_ptr<T>>(&*object) : nullptr;
    return typed ? typed->get() : nullptr;
  }
  absl::StatusOr<Operand> Raise(WireOperand operand);

  std::optional<Services> services_;
  std::function<absl::StatusOr<std::shared_ptr<Provider>>()> load_;
  std::once_flag loaded_;
  absl::StatusOr<std::shared_ptr<Provider>> provider_;
  std::mutex mutex_;
  uint64_t next_id_ = 1;
  std::map<uint64_t, Object> objects_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_SERVER_H_
