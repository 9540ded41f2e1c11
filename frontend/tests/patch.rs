//! `hetero-dc patch`, driven as a user drives it.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Command, Output},
};
use tempfile::TempDir;

const C_INCLUDE: &str = "#include \"hpvm_dclib.h\"\n";

struct Tree(TempDir);

impl Tree {
    fn new<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::create_dir_all(tree.path(name).parent().unwrap()).unwrap();
            fs::write(tree.path(name), text).unwrap();
        }
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path());
        command
    }

    fn hetero_dc(&self, arguments: &[&str]) -> Output {
        self.command(env!("CARGO_BIN_EXE_hetero-dc"), arguments).output().unwrap()
    }

    /// Patches the tree, checks that a second run finds nothing to do, and gives the listing.
    fn write(&self) -> String {
        let first = self.hetero_dc(&["patch", ".", "--write"]);
        assert!(first.status.success(), "{}", stderr(&first));
        let second = self.hetero_dc(&["patch", ".", "--write"]);
        assert_eq!(String::from_utf8_lossy(&second.stdout), "");
        stderr(&first)
    }

    fn succeed(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program, arguments).output().unwrap();
        assert!(output.status.success(), "{program} {arguments:?}: {}", stderr(&output));
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// `«old|new»` marks a change, and a line that ends in `//!` is one that must be listed.
fn version(marked: &str, side: usize) -> String {
    let choose = |(index, part): (usize, &str)| {
        if index % 2 == 0 { part } else { part.split('|').nth(side).unwrap() }.to_owned()
    };
    marked.split(['«', '»']).enumerate().map(choose).collect()
}

#[track_caller]
fn check(files: &[(&str, &str)]) -> Tree {
    let before: Vec<_> = files.iter().map(|&(name, marked)| (name, version(marked, 0))).collect();
    let tree = Tree::new(&before);
    let listing = tree.write();
    for ((name, marked), (_, old)) in files.iter().zip(&before) {
        let actual = tree.text(name);
        assert!(actual == version(marked, 1), "{name}:\n{actual}\n{listing}");
        for (index, line) in old.lines().enumerate() {
            let place = format!("./{name}:{}:", index + 1);
            let is_listed = listing.lines().any(|note| note.starts_with(&place));
            assert_eq!(is_listed, line.ends_with("//!"), "{place} {line}\n{listing}");
        }
    }
    tree
}

/// A heap that, like the real one, aborts on foreign memory, and whose blocks `free` rejects.
const STRICT_HEAP: &str = r#"
#include <cstdlib>
#include <cstring>
#include <map>
#include "hpvm_dclib.hpp"
static std::map<void*, size_t> live;
alignas(64) static char arena[1 << 20];
static size_t used;
void* hpvm_malloc(size_t size) {
  void* block = arena + used + 64;
  used += (size + 127) / 64 * 64;
  live[block] = size;
  return block;
}
size_t hpvm_dc_live_size(const void* block, const char*) { return live.at(const_cast<void*>(block)); }
void hpvm_free(void* block) { if (block && !live.erase(block)) abort(); }
void* hpvm_calloc(size_t count, size_t size) { return hpvm_malloc(count * size); }
void* hpvm_aligned_alloc(size_t, size_t size) { return hpvm_malloc(size); }
void* hpvm_dc_new(hpvm_dc_tag* tag, size_t count) { return hpvm_malloc(tag->size * count); }
char* hpvm_strdup(const char* text) { return strcpy((char*)hpvm_malloc(strlen(text) + 1), text); }
void* hpvm_realloc(void* old, size_t size) {
  void* block = hpvm_malloc(size);
  if (old) memcpy(block, old, live.at(old) < size ? live.at(old) : size);
  hpvm_free(old);
  return block;
}
"#;

fn build_and_run(tree: &Tree, compiler: &str, arguments: &[&str]) {
    let include = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dclib-cxx/include");
    let include = format!("-I{}", include.display());
    fs::create_dir(tree.path(".build")).unwrap();
    fs::write(tree.path(".build/heap.cc"), STRICT_HEAP).unwrap();
    fs::write(tree.path(".build/hpvm_dclib.h"), "#include \"hpvm_dclib/heap.h\"\n").unwrap();
    tree.succeed("g++", &["-std=c++17", &include, "-c", ".build/heap.cc"]);
    let rest = [&include, "-I.build", "-Werror", "heap.o", "-lstdc++", "-o", "program"];
    tree.succeed(compiler, &[arguments, &rest].concat());
    tree.succeed(tree.path("program").to_str().unwrap(), &[]);
}

const LIST_H: &str = r#"#ifndef LIST_H
#define LIST_H
«|#include "hpvm_dclib.h"
»#include <stdlib.h>
#define NEW(T) ((T*)«|hpvm_»calloc(1, sizeof(T)))
#define DROP(p) do { /* free(p) */ \
    «|hpvm_»free(p); \
    (p) = NULL; \
  } while (0)
struct list { struct list* next; void* item; void (*free)(void*); };
#endif
"#;

const LIST_C: &str = r#"#define _GNU_SOURCE
«|#include "hpvm_dclib.h"
»#include <stdio.h>
#include <string.h>
#include "list.h"
static void delete(struct list* this) { this->free(this->item); DROP(this); }
static void discard(char* text) { free(text); } //!
int main(void) {
  struct list* new = NEW(struct list);
  new->item = «|hpvm_»strdup("free(me)");
  new->free = «|hpvm_»free;
  delete(new);
#ifdef ALIGNED
  int* numbers = «|hpvm_»aligned_alloc(64, 64);
#else
  int* numbers = «|hpvm_»malloc(64);
#endif
  numbers = «|hpvm_»realloc(numbers, 128);
  «|hpvm_»free(numbers);

  size_t size = 1;
  char* line = malloc(size); //!
  if (getline(&line, &size, fmemopen("a long line\n", 12, "r")) < 0) return 1;
  free(line); //!
  char* text;
  if (asprintf(&text, "%d", 1) < 0) return 1;
  discard(text);
  discard(strdup("")); //!
  char** words = «|hpvm_»malloc(sizeof *words);
  words[0] = strndup("ab", 1);
  free(words[0]); //!
  «|hpvm_»free(words);
  return 0;
}
"#;

#[test]
fn a_patched_c_tree_builds_and_runs() {
    let tree = check(&[("list.h", LIST_H), ("list.c", LIST_C)]);
    build_and_run(&tree, "gcc", &["-std=c11", "-Wall", "list.c"]);
}

const OBJECTS: &str = r#"«|#include "hpvm_dclib.hpp"
»#include <cstdlib>
#include <string>
#include <vector>
struct Point { int x, y; };
struct Weighted { float weight; Point* at; };
struct Shape { virtual ~Shape() = default; };
struct Circle : Shape { Circle(int radius, const char* name) {} };
template <class T> struct Box {
  T* item = «new T|hpvm_new<T>()»;
  ~Box() { «delete item|hpvm_delete(item)»; }
};
int main() {
  std::vector<Shape*> shapes;
  shapes.push_back(«new Circle|hpvm_new<Circle>»(0, "a"));
  shapes.push_back(«::new Circle{1, "b",}|hpvm_new<Circle>(1, "b")»);
  for (Shape* shape : shapes) «delete shape|hpvm_delete(shape)»;
  Point* point = «new Point{1, 2}|hpvm_new<Point>(1, 2)»;
  auto* weighted = «new Weighted{1, NULL}|hpvm_new<Weighted>(Weighted{1, NULL})»;
  «delete|hpvm_delete»(weighted);
  «delete /* last */ point|/* last */ hpvm_delete(point)»;
  char** rows = «new char*[2]|hpvm_new_arr<char*>(2)»;
  rows[0] = «new char[3]()|hpvm_new_arr<char>(3)»;
  «delete[] rows[0]|hpvm_delete_arr(rows[0])», «delete [] rows|hpvm_delete_arr(rows)»;
  auto grid = «new unsigned int[2][3]|hpvm_new_arr<unsigned int[3]>(2)»;
  «delete[] grid|hpvm_delete_arr(grid)»;
  «delete new const std::string(2, 'a')|hpvm_delete(hpvm_new<const std::string>(2, 'a'))»;
  «delete new Box<int*>|hpvm_delete(hpvm_new<Box<int*>>())»;
  «delete new Point*|hpvm_delete(hpvm_new<Point*>())»;
  char* text(static_cast<char*>(«|hpvm_»malloc(sizeof(Point))));
  «|hpvm_»free(text);
  void* storage = «std::|hpvm_»malloc(sizeof(Point));
  Point* placed = new (storage) Point{1, 2};
  «::|hpvm_»free(placed);
}
"#;

#[test]
fn a_patched_cxx_tree_builds_and_runs() {
    let tree = check(&[("objects.cc", OBJECTS)]);
    build_and_run(&tree, "g++", &["-std=c++17", "objects.cc"]);
}

const KEPT: &str = r#"«|#include "hpvm_dclib.hpp"
»#include <cstdlib>
#include <memory>
#include <vector>
struct Node { Node(Node* next = nullptr) {} };
struct Pooled { static void* operator new(size_t size) { return ::operator new(size); } };
struct Child : Pooled {};
class Single {
  Single() {}
 public:
  static Single* make() { return new Single; } //!
  void destroy() { delete this; } //!
};
using Handle = std::unique_ptr<Node>;
struct Holder {
  explicit Holder(Node* node) : held(node) {}
  Handle held;
};
struct Deleter { void operator()(long* number) const { delete number; } }; //!
#define EXPORT
class EXPORT Guarded {
  Guarded() {}
 public:
  static Guarded* make() { return new Guarded; } //!
};
Node* create() { return new Node; } //!
struct Bits { int flag : 1; };
Handle make() { return Handle(new Node); } //!
int main() {
  std::unique_ptr<Node> owner(new Node); //!
  owner.reset(new Node); //!
  delete owner.release(); //!
  Node* raw = new Node; //!
  std::shared_ptr<Node> shared(raw);
  std::unique_ptr<Node> created(create());
  Holder holder(new Node); //!
  std::vector<Handle> handles;
  handles.emplace_back(new Node); //!
  std::unique_ptr<long, Deleter> custom(new long); //!
  std::unique_ptr<void, decltype(&free)> block( //!
      malloc(1), //!
      &free); //!
  int* maybe = new (std::nothrow) int; //!
  delete maybe; //!
  delete new Child; //!
  Single::make()->destroy();
  delete new std::vector<int>{1, 2}; //!
  delete new Node(NULL); //!
  delete new Node(0); //!
  delete new Node({}); //!
  delete new auto(1); //!
  delete[] new int[2]{1, 2}; //!
  Bits bits{};
  delete new int(bits.flag); //!
  Node* plain = «new Node|hpvm_new<Node>»(nullptr);
  «delete plain|hpvm_delete(plain)»;
}
"#;

#[test]
fn what_would_change_meaning_is_listed() {
    let tree = check(&[("kept.cc", KEPT)]);
    build_and_run(&tree, "g++", &["-std=c++17", "kept.cc"]);
}

#[test]
fn namesakes_stay() {
    let header = "struct Pool { void free(void*); void drain(); };\n\
        namespace mem { void* malloc(int); }\n";
    let source = r#"«|#include "hpvm_dclib.h"
»#include "pool.hpp"
extern "C" void free(void*);
using std::free;
void* make(int) __attribute__((malloc, malloc(free)));
struct Fixed : Pool { Fixed(const Fixed&) = delete; void f(void* p) { free(p); } };
struct Pinned { Pinned& operator=(const Pinned&) = delete("pinned"); };
void Pool::drain() { free(nullptr); }
namespace mem { void* get() { return malloc(1); } }
void a(Pool* p, Pool& q) { p->free(0); q.free(0); mem::malloc(1); auto m = &Pool::free; }
void b(void (*free)(void*)) { free(0); }
int c() { { int free = 1; free++; } «|hpvm_»free(«::|hpvm_»malloc(1)); return 0; }
void d() { using mem::malloc; malloc(1); }
void e() { using namespace mem; ::free(malloc(1)); } //!
// free(p); \
   free(p);
/* new int */ const char* s = "malloc(1) \" free(p)"; const char* r = R"x(")" free(p)
)x";
"#;
    check(&[("pool.hpp", header), ("pool.cc", source)]);
}

#[test]
fn memory_is_traced_across_files() {
    check(&[
        ("a.c", "void set(struct s* s) { s->path = realpath(\".\", 0); }\n"),
        ("b.c", "void reset(struct s* s) { s->path = strdup(\"\"); } //!\n"),
        ("c.c", "void drop(struct s* s) { free(s->path); } //!\n"),
        ("d.c", "void f(void) { free(library_text()); } //!\n"),
        ("e.c", "void g(void) { library_adopt(malloc(1)); } //!\n"),
        ("f.c", "char* h(void) { return strndup(\"\", 1); }\nvoid i(char* p) { free(p); } //!\n"),
    ]);
}

#[test]
fn numbers_tie_nothing_together() {
    let source = r#"«|#include "hpvm_dclib.h"
»static void clear(void* block) {}
void f(void) {
  long* sizes = «|hpvm_»malloc(8);
  char** names = «|hpvm_»malloc(8);
  clear(sizes), clear(names);
  sizes[0] = library_size();
  names[0] = «|hpvm_»strdup("");
  «|hpvm_»free(names[0]);
}
"#;
    check(&[("a.c", source)]);
}

#[test]
fn a_release_with_no_known_source_is_flagged() {
    let source = "«|#include \"hpvm_dclib.h\"\n»union u { char* in; char* out; };\n\
        void f(union u u) { u.in = strndup(\"\", 1); «|hpvm_»free(u.out); } //!\n";
    check(&[("a.c", source)]);
}

#[test]
fn what_cannot_be_parsed_is_listed_with_its_partners() {
    let source = "void f(void) {\n  char* p;\n  p = malloc(@ ] 1); //!\n  free(p); //!\n}\n";
    check(&[("a.c", source)]);
    check(&[(
        "a.cc",
        "#define MAKE(T) new T //!\nvoid f() { int* p = MAKE(int); delete p; } //!\n",
    )]);
    check(&[("a.c", "## not C\n")]);
    check(&[("a.c", "#define malloc(n) traced(n)\nvoid f(void) { free(malloc(1)); } //!\n")]);
}

#[test]
fn the_include_is_in_force_everywhere() {
    let layouts = [
        "/* Licence. */\n\n@/* About f. */\n",
        "// Licence.\n#ifndef A_H\n#define A_H\n@#ifdef __cplusplus\nextern \"C\" {\n#endif\n$\n#ifdef __cplusplus\n}\n#endif\n#endif // A_H\n",
        "#pragma once\n@#include <stdlib.h>\n",
        "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n@#include <stdlib.h>\n",
        "#ifdef HAVE_CONFIG_H\n#include \"config.h\"\n#endif\n@",
        "@#ifndef SIZE\n#define SIZE 1\n#endif\n",
        "@#ifdef A\n#include \"hpvm_dclib.h\"\n#endif\n",
        "#include <hpvm_dclib.h>\n",
    ];
    for layout in layouts {
        let layout = if layout.contains('$') { layout.into() } else { format!("{layout}$\n") };
        let marked = layout.replace('@', &format!("«|{C_INCLUDE}»"));
        check(&[("a.h", &marked.replace('$', "void f(void* p) { «|hpvm_»free(p); }"))]);
    }
    check(&[(
        "a.c",
        "#ifdef A\n#define _GNU_SOURCE\nvoid* f() { return malloc(1); } //!\n#endif\n",
    )]);
}

#[test]
fn the_diff_applies_and_keeps_every_other_byte() {
    let files: [(&str, &[u8], &[u8]); 4] = [
        (
            "crlf.c",
            b"\xef\xbb\xbf// caf\xe9\r\n\r\nvoid f(void* p) {\r\n  free(p);\r\n}",
            b"\xef\xbb\xbf// caf\xe9\r\n\r\n#include \"hpvm_dclib.h\"\r\nvoid f(void* p) {\r\n  hpvm_free(p);\r\n}",
        ),
        (
            "a folder/caf\u{e9} 1.c",
            b"\xef\xbb\xbfvoid g(void* p) { free(p); }",
            b"\xef\xbb\xbf#include \"hpvm_dclib.h\"\nvoid g(void* p) { hpvm_free(p); }",
        ),
        (
            "quote\"d.c",
            b"// a\rvoid h(void* p) { free(p); }\r",
            b"// a\r#include \"hpvm_dclib.h\"\rvoid h(void* p) { hpvm_free(p); }\r",
        ),
        ("empty.c", b"", b""),
    ];
    let tools: [&[&str]; 3] = [
        &["git", "apply", "changes.diff"],
        &["patch", "-p1", "-i", "changes.diff"],
        &[env!("CARGO_BIN_EXE_hetero-dc"), "patch", "--write", "."],
    ];
    for tool in tools {
        let tree = Tree::new(&files.map(|(name, old, _)| (name, old)));
        fs::write(tree.path("changes.diff"), tree.hetero_dc(&["patch", "."]).stdout).unwrap();
        files.iter().for_each(|(name, old, _)| assert_eq!(tree.bytes(name), *old));
        tree.succeed(tool[0], &tool[1..]);
        files.iter().for_each(|(name, _, new)| assert_eq!(tree.bytes(name), *new, "{tool:?}"));
    }
}

const SMALL: &str = "void f(void* p) { free(p); }\n";

#[test]
fn only_sources_are_written_and_they_keep_their_mode() {
    let skipped = [".git/a.c", "a.deepcopy.cc", "notes.txt"];
    let tree = Tree::new(&[&skipped.map(|name| (name, SMALL))[..], &[("a.c", SMALL)]].concat());
    symlink("notes.txt", tree.path("link.c")).unwrap();
    symlink(".git", tree.path("folder")).unwrap();
    fs::set_permissions(tree.path("a.c"), fs::Permissions::from_mode(0o750)).unwrap();
    tree.write();
    assert!(tree.text("a.c").starts_with(C_INCLUDE));
    assert_eq!(fs::metadata(tree.path("a.c")).unwrap().permissions().mode() & 0o777, 0o750);
    skipped.iter().for_each(|name| assert_eq!(tree.text(name), SMALL));
}

#[test]
fn a_failure_names_the_file_and_changes_nothing() {
    let tree = Tree::new(&[("a.c", SMALL), ("b.c", SMALL)]);
    let fails = |folder, expected: [&str; 2]| {
        let output = tree.hetero_dc(&["patch", folder, "--write"]);
        assert_eq!(output.status.code(), Some(1));
        assert!(expected.iter().all(|text| stderr(&output).contains(text)), "{}", stderr(&output));
        assert_eq!(tree.text("a.c"), SMALL);
    };
    fails("missing", ["missing", "[DC001]"]);
    fails("a.c", ["a.c", "[DC001]"]);
    fs::set_permissions(tree.path("b.c"), fs::Permissions::from_mode(0o444)).unwrap();
    fails(".", ["b.c", "[DC002]"]);
    fs::write(tree.path("wide.c"), b"\xff\xfei\0n\0t\0").unwrap();
    fails(".", ["UTF-16", "[DC001]"]);
}

#[test]
fn deep_nesting_costs_no_stack() {
    let (open, close) = ("(".repeat(100_000), ")".repeat(100_000));
    let source =
        format!("«|{C_INCLUDE}»void* f(void) {{ return {open}«|hpvm_»malloc(1){close}; }}\n");
    check(&[("a.c", &source)]);
}

#[test]
fn a_file_is_still_the_default_command() {
    let tree = Tree::new::<&str>(&[]);
    let output = tree.hetero_dc(&["missing.cc", "-o", "out.cc", "--", "-DA"]);
    assert!(stderr(&output).contains("[DC001]"), "{}", stderr(&output));
    assert_eq!(tree.hetero_dc(&[]).status.code(), Some(2));
    assert_eq!(tree.hetero_dc(&["-o", "out.cc"]).status.code(), Some(2));
}
