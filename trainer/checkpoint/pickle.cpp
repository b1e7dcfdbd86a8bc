#include "trainer/checkpoint/pickle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

[[noreturn]] void reject_pickle() { throw Error("its pickle is malformed"); }

struct Object {
  enum class Kind { scalar, sequence, dict, global, call };
  Kind kind;
  config::Value scalar;        // also the name of a global, or of what a call calls
  std::vector<Object*> items;  // a dict's alternate between key and value; a call's are arguments

  const Object& item(std::size_t index) const {
    if (index >= items.size()) reject_pickle();
    return *items[index];
  }
};

// Runs the opcodes of the pickle protocols 2 to 5. It records calls, and never makes them.
class PickleMachine {
 public:
  // run() moves `bytes` past the pickle.
  explicit PickleMachine(std::string_view& bytes) : rest_(bytes) {}

  const std::map<std::string, std::string>& storage_types() const { return storage_types_; }

  const Object& run() {
    for (char opcode = 0; (opcode = take(1).front()) != '.';) execute(opcode);
    return *pop();
  }

 private:
  using Kind = Object::Kind;

  void execute(char opcode) {
    // clang-format off
    switch (opcode) {
      case '\x80': take(1); break;                                               // PROTO
      case 'N': push_scalar({}); break;                                          // NONE
      case '\x88': push_scalar(true); break;                                     // NEWTRUE
      case '\x89': push_scalar(false); break;                                    // NEWFALSE
      case 'K': push_scalar(take_unsigned(1)); break;                            // BININT1
      case 'M': push_scalar(take_unsigned(2)); break;                            // BININT2
      case 'J': push_scalar(take_signed(4)); break;                              // BININT
      case '\x8a': push_scalar(take_signed(take_unsigned(1))); break;            // LONG1
      case 'G': push_scalar(take_double()); break;                               // BINFLOAT
      case 'X': push_text(take_unsigned(4)); break;                              // BINUNICODE
      case '\x8c': case 'U': push_text(take_unsigned(1)); break;                 // SHORT_BINUNICODE, _BINSTRING
      case 'T': push_text(take_unsigned(4)); break;                              // BINSTRING
      case 'C': skip_bytes(take_unsigned(1)); break;                             // SHORT_BINBYTES
      case 'B': skip_bytes(take_unsigned(4)); break;                             // BINBYTES
      case '\x8d': case '\x8e': case '\x96': skip_bytes(take_unsigned(8)); break;  // those of 8 bytes
      case '\x95': take(8); break;                                               // FRAME
      case '\x94': memo_.emplace(memo_.size(), top()); break;                    // MEMOIZE
      case '\x93': push_stack_global(); break;                                   // STACK_GLOBAL
      case '\x8f': push({Kind::sequence}); break;                                // EMPTY_SET
      case '\x90': extend(pop_to_mark()); break;                                 // ADDITEMS
      case '\x91': push({Kind::sequence, {}, pop_to_mark()}); break;             // FROZENSET
      case '\x92': pop(); call(); break;                                         // NEWOBJ_EX
      case 'c': push_global(); break;                                            // GLOBAL
      case '(': marks_.push_back(stack_.size()); break;                          // MARK
      case '}': push({Kind::dict}); break;                                       // EMPTY_DICT
      case ']': case ')': push({Kind::sequence}); break;                         // EMPTY_LIST, _TUPLE
      case 't': push({Kind::sequence, {}, pop_to_mark()}); break;                // TUPLE
      case '\x85': push({Kind::sequence, {}, pop(1)}); break;                    // TUPLE1
      case '\x86': push({Kind::sequence, {}, pop(2)}); break;                    // TUPLE2
      case '\x87': push({Kind::sequence, {}, pop(3)}); break;                    // TUPLE3
      case 'a': extend(pop(1)); break;                                           // APPEND
      case 's': extend(pop(2)); break;                                           // SETITEM
      case 'e': case 'u': extend(pop_to_mark()); break;                          // APPENDS, SETITEMS
      case 'q': memo_[take_unsigned(1)] = top(); break;                          // BINPUT
      case 'r': memo_[take_unsigned(4)] = top(); break;                          // LONG_BINPUT
      case 'h': recall(take_unsigned(1)); break;                                 // BINGET
      case 'j': recall(take_unsigned(4)); break;                                 // LONG_BINGET
      case 'R': case '\x81': call(); break;                                      // REDUCE, NEWOBJ
      case 'b': pop(); break;                                                    // BUILD
      case 'Q': note_storage(); break;                                           // BINPERSID
      default: throw Error(fmt::format("its pickle has the opcode {:#04x}, which no binary protocol has",
                                       static_cast<unsigned char>(opcode)));
    }
    // clang-format on
  }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) reject_pickle();
    const auto bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::int64_t take_unsigned(std::int64_t count) {
    std::uint64_t number = 0;
    for (int shift = 0; const char byte : take(count)) {
      if (shift < 64) number |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
      shift += 8;
    }
    return static_cast<std::int64_t>(number);
  }

  std::int64_t take_signed(std::int64_t count) {
    const auto unused_bits = count == 0 ? 0 : std::max<std::int64_t>(0, 64 - 8 * count);
    return take_unsigned(count) << unused_bits >> unused_bits;
  }

  double take_double() { return std::bit_cast<double>(__builtin_bswap64(take_unsigned(8))); }

  std::string take_line() {
    const std::string line(take(rest_.find('\n')));
    take(1);
    return line;
  }

  void push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void push_scalar(config::Value value) { push({Kind::scalar, std::move(value)}); }

  void push_text(std::int64_t size) { push_scalar(std::string(take(size))); }

  void skip_bytes(std::int64_t size) {
    take(size);
    push_scalar({});
  }

  // The tuple that names a storage stands for it: ("storage", its class, its record, ...).
  void note_storage() {
    if (top()->item(0).scalar != "storage") return;
    storage_types_[top()->item(2).scalar.text()] = top()->item(1).scalar.text();
  }

  void push_stack_global() {
    const auto names = pop(2);
    push({Kind::global, names[0]->scalar.text() + '.' + names[1]->scalar.text()});
  }

  void push_global() {
    const auto module = take_line();
    push({Kind::global, module + '.' + take_line()});
  }

  Object* top() {
    if (stack_.empty()) reject_pickle();
    return stack_.back();
  }

  Object* pop() { return pop(1).front(); }

  std::vector<Object*> pop(std::size_t count) {
    if (count > stack_.size()) reject_pickle();
    std::vector popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<Object*> pop_to_mark() {
    if (marks_.empty()) reject_pickle();
    const auto count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void extend(const std::vector<Object*>& items) {
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void recall(std::int64_t key) {
    if (!memo_.contains(key)) reject_pickle();
    stack_.push_back(memo_[key]);
  }

  void call() {
    const auto* arguments = pop();
    const auto name = pop()->scalar.text();
    if (name == "collections.OrderedDict") {
      push({Kind::dict});
      if (arguments->items.empty()) return;
      for (const Object* pair : arguments->item(0).items) extend(pair->items);  // from Python 2
    } else if (name.starts_with("torch._utils._rebuild_parameter") && !arguments->items.empty()) {
      stack_.push_back(arguments->items.front());
    } else {
      push({Kind::call, name, arguments->items});
    }
  }

  std::string_view& rest_;
  std::map<std::string, std::string> storage_types_;
  std::deque<Object> objects_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::int64_t, Object*> memo_;
};

bool is_tensor(const Object& object) {
  return object.kind == Object::Kind::call && (object.scalar == "torch._utils._rebuild_tensor_v2" ||
                                               object.scalar == "torch._utils._rebuild_tensor");
}

PickledTensor to_tensor(const Object& call) {
  const auto integers = [](const Object& tuple) {
    std::vector<std::int64_t> result;
    result.reserve(tuple.items.size());
    for (const auto* item : tuple.items) result.push_back(item->scalar.as_int());
    return result;
  };
  const auto& storage = call.item(0);
  return {storage.item(1).scalar.text(), storage.item(2).scalar.text(),
          call.item(1).scalar.as_int(), integers(call.item(2)), integers(call.item(3))};
}

config::Value to_plain_value(const Object& object, int depth = 0) {
  constexpr int deepest = 16;  // a pickle may hold itself
  if (object.kind == Object::Kind::scalar) return object.scalar;
  if (object.kind == Object::Kind::sequence && depth < deepest) {
    config::Value::List list;
    for (const auto* item : object.items) list.push_back(to_plain_value(*item, depth + 1));
    return config::Value(std::move(list));
  }
  if (object.kind == Object::Kind::dict && depth < deepest) {
    config::Value::Map map;
    for (std::size_t key = 0; key < object.items.size(); key += 2) {
      map.emplace_back(object.item(key).scalar.text(),
                       to_plain_value(object.item(key + 1), depth + 1));
    }
    return config::Value(std::move(map));
  }
  return {};
}

std::map<std::string, PickledTensor> tensors_in(const Object& dict) {
  std::map<std::string, PickledTensor> tensors;
  for (std::size_t key = 0; dict.kind == Object::Kind::dict && key < dict.items.size(); key += 2) {
    if (const auto& value = dict.item(key + 1); is_tensor(value)) {
      tensors[dict.item(key).scalar.text()] = to_tensor(value);
    }
  }
  return tensors;
}

}  // namespace

config::Value unpickle_value(std::string_view& bytes) {
  return to_plain_value(PickleMachine(bytes).run());
}

PickledDict unpickle(std::string_view& bytes) {
  PickleMachine machine(bytes);
  const auto& root = machine.run();
  if (root.kind != Object::Kind::dict) throw Error("it holds no dict; save model.state_dict()");
  PickledDict result{.storage_types = machine.storage_types()};
  result.tensors[""] = tensors_in(root);
  for (std::size_t key = 0; key < root.items.size(); key += 2) {
    const auto name = root.item(key).scalar.text();
    const auto& value = root.item(key + 1);
    if (auto tensors = tensors_in(value); !tensors.empty()) {
      result.tensors[name] = std::move(tensors);
    } else if (!is_tensor(value)) {
      result.values.emplace_back(name, to_plain_value(value));
    }
  }
  return result;
}

}  // namespace xrun::trainer
