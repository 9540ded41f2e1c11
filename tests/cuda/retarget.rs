//! Turns clang's IR for a GPU into IR for this CPU, whose GPU instructions call the mock driver.

use regex::{Captures, Regex};

/// Splits at the commas outside all brackets.
fn parameters(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_gap = |c| {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        c == ',' && depth == 0
    };
    list.split(is_gap).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// `NAME.launch` calls a kernel with its arguments as CUDA has them: as an array of their addresses.
fn launcher(definition: &str) -> String {
    let (name, rest) = definition.split_once('@').unwrap().1.split_once('(').unwrap();
    let (mut body, mut arguments) = (String::new(), Vec::new());
    for (n, parameter) in parameters(rest.rsplit_once(')').unwrap().0).into_iter().enumerate() {
        let declared = parameter.rsplit_once(' ').unwrap().0;
        body += &format!("  %at{n} = getelementptr ptr, ptr %all, i64 {n}\n");
        body += &format!("  %p{n} = load ptr, ptr %at{n}\n");
        if declared.contains("byval") {
            arguments.push(format!("{declared} %p{n}"));
        } else {
            let ty = declared.split(' ').next().unwrap();
            body += &format!("  %v{n} = load {ty}, ptr %p{n}, align 1\n");
            arguments.push(format!("{declared} %v{n}"));
        }
    }
    let call = format!("call void @{name}({})", arguments.join(", "));
    format!("define void @{name}.launch(ptr %all) {{\n{body}  {call}\n  ret void\n}}\n")
}

/// Each pattern, and what takes its place. The mathematical functions become the host's.
const EDITS: [(&str, &str); 15] = [
    (r"(?m)^(target |source_).*", ""),
    (r"(?m)^(attributes \S+) = .*", "$1 = { nounwind }"),
    (r" (ptx_kernel|amdgpu_kernel|dso_local)\b", ""),
    (r"addrspace\(3\) global", "thread_local global"),
    (r",? addrspace\(\d\)", ""),
    (r"\baddrspacecast\b", "bitcast"),
    (r#" syncscope\("[^"]*"\)"#, ""),
    (r"\bbyref\(", "byval("),
    (r"@llvm\.trap", "@mock_trap"),
    (r"@vprintf", "@mock_vprintf"),
    (r#"asm sideeffect "exit;", "~\{memory\}""#, "@mock_exit"),
    (r"@__nv_", "@"),
    (r"@__ocml_(\w+)_f32", "@${1}f"),
    (r"@__ocml_(\w+)_f64", "@$1"),
    (r"@llvm\.(nvvm|amdgcn)\.", "@mock_"),
];

pub fn retarget(ir: &str) -> String {
    let is_kernel = |line: &&str| line.contains(" ptx_kernel ") || line.contains(" amdgpu_kernel ");
    let edit = |text: &str| {
        let text = EDITS.iter().fold(text.to_owned(), |text, &(pattern, with)| {
            Regex::new(pattern).unwrap().replace_all(&text, with).into()
        });
        Regex::new(r"@mock_[\w.]+")
            .unwrap()
            .replace_all(&text, |name: &Captures| name[0].replace('.', "_"))
            .into_owned()
    };
    let kernels = edit(&ir.lines().filter(is_kernel).collect::<Vec<_>>().join("\n"));
    format!(
        "declare void @mock_exit()\n{}{}",
        kernels.lines().map(launcher).collect::<String>(),
        edit(ir)
    )
}
