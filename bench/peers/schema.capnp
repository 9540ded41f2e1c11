@0xd4a1c0de5eed7a11;
$import "/capnp/c++.capnp".namespace("proto");

# Arrays of numbers are Data, which can be copied as one block.
struct Matrix { rows @0 :UInt32; numbers @1 :Data; }
struct Dense { matrices @0 :List(Matrix); }
struct Record { id @0 :UInt64; name @1 :Text; values @2 :Data; }
struct Records { records @0 :List(Record); }
struct Tree { value @0 :UInt64; left @1 :Tree; right @2 :Tree; }
struct Vertex { id @0 :UInt32; edges @1 :List(UInt32); }
struct Graph { vertices @0 :List(Vertex); }
struct Entry { key @0 :UInt64; text @1 :Text; }
# Sorted by key.
struct Map { entries @0 :List(Entry); }
struct Small { id @0 :UInt64; name @1 :Text; values @2 :Data; tags @3 :Data; }
