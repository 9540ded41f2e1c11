//! `hetero-dc inspect`, on the files that `inspect/kinds.cc` writes and on forged ones.

use hpvm_format::{
    compressed,
    header::{self, Header},
    image::{Block, Image, Origin, UsedType},
    schema::{self, Description, Kind, Member, Record, Relation, Schema, Type, TypeId},
};
use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, hetero_dc, needs, pkg_config, prefix, run,
    stderr, succeed,
};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};
use tempfile::NamedTempFile;

const FORMATS: [&str; 3] = ["text", "json", "dot"];

/// Runs the program, and gives the folder that it has written to.
fn write_files(compiler: &'static str, flags: &[&str]) -> PathBuf {
    let eigen = pkg_config(prefix(), &["--cflags", "eigen3"]);
    let build = Build::new(compiler, Flow::Source, "dclib")
        .with(eigen.iter().map(|flag| flag.replace("-I", "-isystem")))
        // A flexible array is an extension to C++.
        .with(["-Wno-pedantic"].iter().chain(flags).copied());
    let program = build.program(&[checkout().join("tests/inspect/kinds.cc")]);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("inspect").join(compiler);
    fs::create_dir_all(&folder).unwrap();
    succeed(Command::new(program).current_dir(&folder));
    folder
}

fn gnu(name: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| write_files(GCC, &[])).join(name)
}

fn inspect(file: impl AsRef<Path>, options: &[&str]) -> Command {
    let mut command = hetero_dc();
    // With this, any attempt to load libclang fails.
    command.env("LIBCLANG_PATH", "/nonexistent").arg("inspect").arg(file.as_ref()).args(options);
    command
}

#[track_caller]
fn shown(file: impl AsRef<Path>, options: &[&str]) -> String {
    let output = succeed(&mut inspect(file, options));
    assert_eq!(stderr(&output), "");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn parsed(file: impl AsRef<Path>, options: &[&str]) -> Value {
    serde_json::from_str(&shown(file, &[&["--format", "json"], options].concat())).unwrap()
}

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

#[track_caller]
fn assert_adds_up(bytes: &Value, size: usize) {
    let number = |value: &Value| value.as_u64().unwrap();
    let parts = bytes["parts"].as_object().unwrap();
    assert_eq!(parts.values().map(number).sum::<u64>(), size as u64);
    for table in ["types", "fields"] {
        let rows = bytes[table].as_array().unwrap().iter().map(|row| number(&row["bytes"]));
        assert_eq!(rows.clone().sum::<u64>(), parts["objects"], "{table}");
        assert!(rows.rev().is_sorted());
    }
}

fn assert_values(value: &Value) {
    assert_eq!(
        value["numbers"],
        json!({
            "yes": true, "small": -3, "low": 5, "high": -9, "large": u64::MAX, "tenth": 0.1,
            "nan": "NaN", "infinite": "-Infinity", "extended": -2.5, "colour": -2,
        })
    );
    assert_eq!(
        value["texts"],
        json!({
            "brief": "short",
            "lengthy": "a text that is too long to lie in its string",
            "hostile": "\"\\\n\x1b[2J\u{9b}",
            "binary": {"$text": "a\u{fffd}", "$hex": "61ff"},
            "wide": "grüß",
            "utf16": "a smile that takes two units: \u{1f600}",
            "array": "abc",
            "not_text": [1, 2, 3],
            "literal": "literal",
            "block": "on the heap",
            "view": "text",
            "path": "/a folder with a long name/file",
        })
    );
    let pointers = &value["pointers"];
    let (element, list) = (&pointers["element"]["$ref"], &pointers["list"]["$ref"]);
    assert_eq!(
        value["containers"],
        json!({
            "vertices": [
                {"x": 1.0, "y": 2.0},
                {"$at": element, "$type": "Vertex", "x": 3.0, "y": 4.0},
            ],
            "hundred": Vec::from_iter(0..100),
            "nested": [[1], [], [2, 3]],
            "bits": [true, false, true],
            "deque": Vec::from_iter((0..600).rev()),
            "list": {"$at": list, "$type": "std::list<int>", "$value": [3, 1, 2]},
            "forward": [5, 4],
            "set": [{"first": 1, "second": 2}, {"first": 2, "second": 1}],
            "map": [{"key": "a", "value": 1}, {"key": "b", "value": 2}],
            "hashed": [{"key": 7, "value": "seven"}],
            "array": [8, 9],
            "tuple": {"get<0>()": 1, "get<1>()": "two", "get<2>()": true},
            "some": 4,
            "none": null,
            "variant": {"get<1>()": "second"},
            "atomic": 6,
            "valarray": [1, 2],
            "mutex": {},
            "matrix": {"data": [1.0, 4.0, 2.0, 5.0, 3.0, 6.0], "rows": 2, "cols": 3},
            "fixed": [7.0, 8.0, 9.0],
        })
    );
    assert_pointers(pointers);
    let at = |name: &str| &value["annotated"][name]["$at"];
    assert_eq!(
        value["annotated"],
        json!({
            "count": 2,
            "counted": {"$at": at("counted"), "$type": "float[2]", "$value": [0.5, 1.5]},
            "partial": [1, 2],
            "tag": 1,
            "text": "active",
            "plain": {"bits": 0x3f800000, "real": 1.0},
            "packet": {"$at": at("packet"), "$type": "Packet", "count": 2, "items": [0, 12]},
        })
    );
}

fn assert_pointers(pointers: &Value) {
    let at = |name: &str| pointers[name]["$at"].as_u64().unwrap();
    let to = |name: &str| pointers[name]["$ref"].as_u64().unwrap();
    let mut room = [0; 16];
    room[0] = 9;
    // The padding of the object in it is not defined.
    let mut pointers = pointers.clone();
    pointers["arena"]["room"].as_array_mut().unwrap()[4..8].fill(json!(0));
    assert_eq!(
        pointers,
        json!({
            "null": null,
            "ring": {"$at": at("ring"), "$type": "Node", "id": 1, "next": {
                "$at": pointers["ring"]["next"]["$at"], "$type": "Node", "id": 2,
                "next": {"$ref": at("ring"), "$type": "Node"},
            }},
            "unique": {"$at": at("unique"), "$type": "Vertex", "x": 5.0, "y": 6.0},
            "shared": {"$at": at("shared"), "$type": "Vertex", "x": 7.0, "y": 8.0},
            "again": {"$ref": at("shared"), "$type": "Vertex"},
            "weak": {"$ref": at("shared"), "$type": "Vertex", "$weak": true},
            "expired": null,
            "shape": {"$at": at("shape"), "$type": "Circle", "id": 1, "id#1": 2, "radius": 1.5},
            "same_shape": {"$ref": at("shape"), "$type": "Circle"},
            "element": {"$ref": to("element"), "$type": "Vertex"},
            "number": {"$ref": to("number"), "$type": "int", "$value": 42},
            "list": {"$ref": to("list"), "$type": "std::list<int>"},
            "iterator": {"$ref": to("iterator"), "$type": "int", "$value": 3},
            "untyped": {"$at": at("untyped"), "$type": "short[3]", "$value": [0, 0, 11]},
            "middle": {
                "$at": at("middle"), "$type": "int[3]", "$to": at("middle") + 4,
                "$value": [0, 1, 2],
            },
            "arena": {"$at": at("arena"), "$type": "Arena", "room": room},
            "in_arena": {"$at": at("arena"), "$type": "Node", "id": 9, "next": null},
        })
    );
}

fn assert_kinds(folder: &Path, library: &str) {
    for name in ["kinds.snap", "kinds.dump", "in_use.dump"] {
        let (file, size) = (folder.join(name), fs::read(folder.join(name)).unwrap().len());
        let all = parsed(&file, &[]);
        assert_eq!(all["header"]["size"], size);
        assert_eq!(all["header"]["checksum"].is_string(), name == "kinds.snap");
        assert_eq!(all["header"]["base"] != "0x0", name == "in_use.dump");
        assert_eq!([&all["type"]["name"], &all["type"]["library"]], ["Kinds", library]);
        assert_eq!(
            Vec::from_iter(all.as_object().unwrap().keys()),
            ["bytes", "header", "type", "value"]
        );
        assert_values(&all["value"]);
        assert_adds_up(&all["bytes"], size);
        for (table, name, bytes, objects) in [
            ("types", "Vertex", 32, 4),
            ("types", "Circle", 40, 1),
            ("types", "(control blocks)", 32, 1),
            ("fields", "Containers.vertices", 16, 2),
            ("fields", "Containers.nested", 84, 6),
            ("fields", "Containers.list", 72, 3),
            ("fields", "Containers.matrix", 48, 6),
            ("fields", "Node.next", 16, 1),
            ("fields", "Pointers.shared", 40, 1),
        ] {
            let row = json!({"name": name, "bytes": bytes, "objects": objects});
            assert!(all["bytes"][table].as_array().unwrap().contains(&row), "{row}");
        }
        let verdict = format!("{}: a valid snapshot of Kinds, {size} bytes\n", file.display());
        assert_eq!(shown(&file, &["--check"]), verdict);
    }
}

#[test]
fn inspect_covers_each_kind_under_libstdcxx() {
    assert_kinds(&gnu(""), "libstdc++");
}

#[test]
fn inspect_covers_each_kind_under_libcxx() {
    needs!("libc++");
    assert_kinds(&write_files(CLANG, &["-stdlib=libc++"]), "libc++");
}

#[test]
fn inspect_shows_an_inplace_vector_as_a_list() {
    needs!("gcc16");
    let build = Build::new(GCC, Flow::Source, "dclib").for_gcc16().with(["-std=c++26"]);
    let file = build.path("lists");
    succeed(Command::new(build.program(&[checkout().join("tests/inspect/inplace.cc")])).arg(&file));
    let text = shown(file, &[]);
    assert!(text.contains("<bool,3> [true, false]") && text.contains("<int,3> [7]"), "{text}");
}

#[test]
fn inspect_and_explain_show_other_libraries_types() {
    needs!("abseil", "boost", "json", "opencv");
    let mut build =
        Build::new(GCC, Flow::Source, "dclib absl_btree").with(["-isystem/usr/include/opencv4"]);
    build.libraries.push("-lopencv_core".into());
    let (source, file) = (checkout().join("tests/inspect/libraries.cc"), build.path("others"));
    succeed(Command::new(build.program(std::slice::from_ref(&source))).arg(&file));
    assert_has(
        &shown(&file, &[]),
        &[
            "{m_initialized: true, m_storage: \"here\"}",
            "<std::string> {m_initialized: false}",
            "get<1>(): \"text\"",
            "int[2] [1, 2]",
            "m_start: [3, 4, 5]",
            "{first: 6, second: 7}",
            "m_buff: [14, 15]",
            " = 8\n",
            " = 4\n",
            "[9, 9, 9]",
            "number_integer: 30",
            "[11, 12]",
        ],
    );
    assert!(parsed(&file, &[]).is_object());
    let explained = succeed(hetero_dc().arg("explain").arg(source).arg("--").args(&build.flags));
    assert_has(
        &hpvm_tests::stdout(&explained),
        &["(HPVM_INSIDE(step.buf)) [stated]", "rebuilt: absl::btree_set<int> - rebuild: "],
    );
}

#[test]
fn inspect_writes_text_and_dot() {
    let file = gnu("kinds.snap");
    let value = &parsed(&file, &[])["value"]["pointers"];
    let (ring, next) = (&value["ring"]["$at"], &value["ring"]["next"]["$at"]);
    assert_has(
        &shown(&file, &[]),
        &[
            "header\n  version      1\n",
            "\ntype\n  Kinds, with libstdc++\n",
            "100.0%  total\n",
            "%  Containers.deque: 600 objects\n",
            "\nvalue\n  Kinds @128\n    numbers: Numbers\n      yes: true\n",
            r#"hostile: "\"\\\n\u{1b}[2J\u{9b}""#,
            r#"binary: "a\x{ff}""#,
            "[0]: Vertex {x: 1.0, y: 2.0}\n",
            ", 18, 19, ... 80 more]\n",
            "[1]: {key: \"b\", value: 2}\n",
            &format!("ring: -> Node @{ring}\n        id: 1\n        next: -> Node @{next}\n"),
            &format!("next: -> see Node @{ring}\n"),
        ],
    );
    assert_has(
        &shown(&file, &["--format", "dot"]),
        &[
            "digraph snapshot {\n",
            &format!("  at{ring} [label=\"Node @{ring}\\lid: 1\\l\"];\n"),
            &format!("  at{ring} -> at{next} [label=\"next\"];\n"),
            &format!("  at{next} -> at{ring} [label=\"next\"];\n"),
            r#"hostile: \"\\\"\\\\\\n\\u{1b}[2J\\u{9b}\"\l"#,
        ],
    );
}

#[test]
fn inspect_says_how_much_it_leaves_out() {
    let file = gnu("kinds.snap");
    let text = shown(&file, &["--max-elements", "1"]);
    assert_has(&text, &["[0, ... 99 more]", "\"a text tha\" ... 34 more", "        ... 2 more\n"]);
    assert_has(&shown(&file, &["--max-elements", "0"]), &[", 98, 99]\n"]);
    assert_has(&shown(&file, &["--max-depth", "1"]), &["texts: Texts\n      ... 12 more\n"]);

    let value = &parsed(&file, &["--max-elements", "1"])["value"];
    assert_eq!(value["containers"]["hundred"], json!([0, {"$left_out": 99}]));
    assert_eq!(value["texts"]["lengthy"], json!({"$text": "a text tha", "$left_out": 34}));
    assert_eq!(parsed(&file, &["--max-depth", "1"])["value"]["texts"], json!({"$left_out": 12}));
}

#[test]
fn inspect_shows_a_root_by_its_dynamic_type() {
    let all = parsed(gnu("base.snap"), &[]);
    assert_eq!([&all["type"]["name"], &all["value"]["$type"]], ["Shape", "Circle"]);
    assert_eq!(all["value"]["radius"], 1.5);
}

#[test]
fn inspect_shows_objects_that_no_pointer_leads_to() {
    let others = &parsed(gnu("pool.snap"), &[])["others"];
    assert_eq!(others.as_array().unwrap().len(), 1, "{others}");
    assert_eq!(others[0]["$type"], "Cell");
    assert_eq!(others[0]["value"]["$value"], 2);
    assert_has(&shown(gnu("pool.snap"), &[]), &["no pointer from the root leads to\n", " = 2\n"]);
}

#[test]
fn inspect_shows_what_its_check_refuses() {
    let untracked = gnu("untracked.dump");
    assert!(parsed(&untracked, &[])["value"]["next"]["$untracked"].is_string());
    assert_has(&shown(&untracked, &[]), &["next: untracked 0x"]);
    let refusal = fail(&mut inspect(&untracked, &["--check", "--trusted"]));
    assert_has(&refusal, &["untracked pointers (1)", "[DC013]"]);

    let doubtful = gnu("doubtful.snap");
    assert_eq!(parsed(&doubtful, &[])["value"]["$value"], json!([7]));
    let refusal = fail(&mut inspect(&doubtful, &["--check"]));
    assert_has(&refusal, &["neither true nor false", "help: with --trusted it passes"]);
    assert_has(&shown(&doubtful, &["--check", "--trusted"]), &["a valid snapshot"]);
}

#[test]
fn inspect_refuses_bad_files() {
    let [saved, dump] = ["kinds.snap", "kinds.dump"].map(|name| fs::read(gnu(name)).unwrap());
    let flipped = |bytes: &[u8], at: usize| {
        let mut bytes = bytes.to_vec();
        bytes[at] ^= 1;
        bytes
    };
    let header = Header::read(&dump).unwrap();
    let more = 1 << 39;
    let boastful = Header { size: header.size + 8 * more, marks: header.marks + more, ..header };
    for (bytes, cause, has_header) in [
        (Vec::new(), "not a snapshot", false),
        (b"int main() {}\n".repeat(20), "not a snapshot", false),
        (saved[..50].to_vec(), "truncated", false),
        (saved[..500].to_vec(), "truncated: it has 500 of", true),
        (boastful.as_bytes().to_vec(), "truncated: it has 128 of", true),
        ([&saved[..], b"\n"].concat(), "longer than", true),
        (flipped(&saved, 130), "checksum does not match", true),
        (flipped(&dump, std::mem::offset_of!(Header, fingerprint)), "fingerprint", true),
        (flipped(&dump, header.parts().bitmap.start), "bitmap", true),
    ] {
        let file = file_of(&bytes);
        for options in [&[][..], &["--check"], &["--format", "json"], &["--format", "dot"]] {
            assert_has(&fail(&mut inspect(&file, options)), &[cause, "[DC013]"]);
            let stdout = run(&mut inspect(&file, options)).stdout;
            assert_eq!(stdout.starts_with(b"header\n"), has_header && options.is_empty());
            assert_eq!(stdout.is_empty(), !has_header || !options.is_empty());
        }
    }
    for path in [gnu("missing"), gnu("")] {
        assert_has(&fail(&mut inspect(path, &[])), &["cannot read", "[DC001]"]);
    }
}

#[test]
fn inspect_shows_each_of_several_snapshots() {
    let names = ["kinds.snap", "kinds.dump", "kinds.snap"];
    let all = names.map(|name| fs::read(gnu(name)).unwrap()).concat();
    let file = file_of(&all);
    let alone = |format| names.map(|name| shown(gnu(name), &["--format", format]));
    let [first, second, third] = alone("text");
    assert_eq!(
        shown(&file, &[]),
        format!("snapshot 1\n\n{first}\nsnapshot 2\n\n{second}\nsnapshot 3\n\n{third}")
    );
    for format in ["json", "dot"] {
        assert_eq!(shown(&file, &["--format", format]), alone(format).concat());
    }

    let one = fs::read(gnu(names[0])).unwrap();
    let twice = file_of(&one.repeat(2));
    let checked = shown(&twice, &["--check", "--trusted"]);
    assert_has(&checked, &[": snapshot 1: a valid snapshot", ": snapshot 2: a valid snapshot"]);
    for (bytes, cause) in [
        (all[..all.len() - 1].to_vec(), "snapshot 3: the snapshot is truncated"),
        ([&all[..], &one[..3]].concat(), "snapshot 4: the snapshot is truncated"),
        ([&all[..], b"text"].concat(), "longer than"),
    ] {
        let file = file_of(&bytes);
        assert_has(&fail(&mut inspect(&file, &[])), &[cause, "[DC013]"]);
    }
}

#[test]
fn inspect_shows_compressed_snapshots_among_others() {
    let plain = fs::read(gnu("kinds.snap")).unwrap();
    let mut packed = Vec::new();
    compressed::write(&Header::read(&plain).unwrap(), &plain[header::SIZE..], &mut packed).unwrap();
    assert_eq!(shown(file_of(&packed).path(), &[]), shown(gnu("kinds.snap"), &[]));
    let mixed = [&packed[..], &plain, &packed, &packed].concat();
    assert_eq!(shown(file_of(&mixed).path(), &[]), shown(file_of(&plain.repeat(4)).path(), &[]));
    for (bytes, cause) in [
        (mixed[..mixed.len() - 1].to_vec(), "snapshot 4: the compressed snapshot is truncated"),
        ([&packed[..4], &[0; 40]].concat(), "the compressed snapshot is damaged"),
        ([&packed[..], b"text"].concat(), "longer than"),
    ] {
        let file = file_of(&bytes);
        assert_has(&fail(&mut inspect(&file, &[])), &[cause, "[DC013]"]);
    }
}

#[test]
fn the_lz4_program_unpacks_our_frames_and_we_unpack_its() {
    needs!("lz4");
    let lz4 =
        |option, file: &Path| succeed(Command::new("lz4").args([option, "-c"]).arg(file)).stdout;
    let file = gnu("kinds.snap");
    assert_eq!(shown(file_of(&lz4("-1", &file)).path(), &[]), shown(&file, &[]));

    // Enough for several blocks, which refer to each other.
    let plain = fs::read(&file).unwrap();
    let body = plain.repeat(300_000 / plain.len() + 1);
    let header = Header { size: (header::SIZE + body.len()) as u64, ..Header::default() };
    let mut packed = Vec::new();
    compressed::write(&header, &body, &mut packed).unwrap();
    assert!(lz4("-d", file_of(&packed).path()) == [header.as_bytes(), &body].concat());
}

#[test]
fn inspect_reads_a_pipe_and_stops_at_a_closed_one() {
    let piped = |script: &str, file: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", script]).arg(hetero_dc().get_program()).arg(gnu(file));
        let output = succeed(&mut shell);
        assert_eq!(stderr(&output), "");
        String::from_utf8(output.stdout).unwrap()
    };
    for script in [r#"cat "$1" | "$0" inspect -"#, r#""$0" inspect <(cat "$1")"#] {
        assert_eq!(piped(script, "kinds.snap"), shown(gnu("kinds.snap"), &[]));
    }
    assert_eq!(piped(r#""$0" inspect --max-depth 0 "$1" | head -n 1"#, "chain.snap"), "header\n");
}

#[test]
fn inspect_follows_a_million_links_in_linear_space() {
    for (format, end, last) in [
        ("text", b'\n', "<1000000> id: 1000000\n"),
        ("json", b'{', "\"id\":1000000,\"next\":null}"),
        ("dot", b'\n', "id: 1000000\\lnext: null"),
    ] {
        let mut command = inspect(gnu("chain.snap"), &["--format", format, "--max-depth", "0"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let (mut piece, mut size, mut has_last) = (Vec::new(), 0, false);
        while stdout.read_until(end, &mut piece).unwrap() > 0 {
            size += piece.len();
            has_last |= str::from_utf8(&piece).unwrap().contains(last);
            piece.clear();
        }
        assert!(child.wait().unwrap().success() && has_last && size < 250_000_000, "{format}");
    }
    assert_has(&shown(gnu("chain.snap"), &[]), &["id: 12\n", "... 2 more\n"]);
}

#[test]
fn inspect_survives_mutations() {
    let dump = fs::read(gnu("kinds.dump")).unwrap();
    let header = Header::read(&dump).unwrap();
    let root = header.root as usize..header.root as usize + 1200;
    let areas = [0..dump.len(), root, header.parts().schema];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for round in 0..450 {
        let mut bytes = dump.clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(areas[round / 3 % 3].clone());
            bytes[at] ^= if random.bool() { 1 << random.u8(..8) } else { random.u8(..) };
        }
        // Otherwise no change to the schema would get further than this check.
        if let Ok(image) = Image::new(&bytes)
            && let Ok(own) = Description::decode(image.schema())
        {
            let fingerprint = schema::fingerprint(&own.schema, TypeId::ROOT);
            let header = Header { fingerprint, ..image.header };
            bytes[..header::SIZE].copy_from_slice(header.as_bytes());
        }
        let format = FORMATS[round % 3];
        let file = file_of(&bytes);
        let output = run(&mut inspect(&file, &["--format", format]));
        let (code, errors) = (output.status.code(), stderr(&output));
        // A panic gives the status 1 too.
        let is_refusal = code == Some(1) && errors.contains("[DC013]");
        assert!((code == Some(0) || is_refusal) && !errors.contains("panic"), "{round}: {errors}");
        if code == Some(0) && format == "json" {
            let all: Value = serde_json::from_slice(&output.stdout).unwrap();
            assert_adds_up(&all["bytes"], bytes.len());
            accepted += 1;
        }
    }
    assert!(accepted > 20, "{accepted}");
}

/// A snapshot of the first of these types, whose eight bytes are zero.
fn forged(types: Vec<Type>) -> NamedTempFile {
    let schema = Schema { types };
    let fingerprint = schema::fingerprint(&schema, TypeId::ROOT);
    let mut description = Description { schema, used: vec![TypeId::ROOT] }.encode();
    let schema_size = description.len() as u64;
    description.resize(header::padded_schema_size(description.len()), 0);
    let block = Block { at: 128, len: 8, ty: UsedType::ROOT, origin: Origin::New, extra_align: 0 };
    let [first, second] = block.words();
    let body = [[0, 0, first, second].map(u64::to_le_bytes).concat(), description].concat();
    let header = Header {
        magic: header::MAGIC,
        version: header::VERSION,
        pointer_size: 8,
        byte_order: header::LITTLE_ENDIAN,
        alignment: 8,
        size: (header::SIZE + body.len()) as u64,
        fingerprint,
        root: 128,
        bitmap: 136,
        blocks: 1,
        schema_size,
        ..Header::default()
    };
    file_of(&[header.as_bytes(), &body].concat())
}

fn forged_type(name: &str, size: usize, kind: Kind) -> Type {
    Type { name: name.into(), size, align: 1, kind, notes: Vec::new() }
}

fn record(names: &[&str], ty: u32) -> Kind {
    let member = |name: &&str| Member {
        name: (*name).into(),
        offset: 0,
        ty: TypeId(ty),
        relation: Relation::Field,
        count: None,
        when: None,
    };
    Kind::Record(Record { members: names.iter().map(member).collect(), ..Record::default() })
}

#[test]
fn inspect_makes_forged_names_harmless() {
    let file = forged(vec![
        forged_type("\x1b[2J\"\u{202e}", 8, record(&["a", "a", "a#1", "", "$at", "\n\"&"], 1)),
        forged_type("long", 8, Kind::Integer { is_signed: true }),
    ]);
    assert_eq!(
        parsed(&file, &[])["value"],
        json!({
            "$at": 128, "$type": "\\u{1b}[2J\"\\u{202e}",
            "a": 0, "a#1": 0, "a#1#2": 0, "(long)": 0, "$at#4": 0, "\\n\"&": 0,
        })
    );
    for options in
        FORMATS.map(|format| vec!["--format", format]).into_iter().chain([vec!["--check"]])
    {
        assert!(!shown(&file, &options).contains(['\x1b', '\u{202e}']));
    }
    assert_has(&shown(&file, &["--format", "dot"]), &[r#"\\n\"&amp;: 0"#]);
}

#[test]
fn inspect_ends_on_schemas_with_endless_values() {
    let doubling = |names: &[&str]| {
        let levels = (1..100).map(|next| forged_type("Level", 8, record(names, next)));
        levels.chain([forged_type("long", 8, Kind::Integer { is_signed: true })]).collect()
    };
    let nothings = vec![
        forged_type("Root", 8, record(&["all"], 1)),
        forged_type("", 0, Kind::Array { element: TypeId(2), count: 1 << 60 }),
        forged_type("Nothing", 0, record(&[], 0)),
    ];
    for types in [doubling(&["a", "b"]), doubling(&["", ""]), nothings] {
        let file = forged(types);
        let output = succeed(&mut inspect(&file, &["--format", "json"]));
        assert_has(&stderr(&output), &["warning", "far more values", "[DC013]"]);
        serde_json::from_slice::<Value>(&output.stdout).unwrap();
    }
}
