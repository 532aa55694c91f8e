//! Git works under the rules, and no program can make it run code or plant a protected file.

use serde_json::json;

use super::git::{git, real_git, repository};
use super::{bash, coding, finish, server, works, write_program};
use crate::harness::{Client, Sandbox, assert_has, succeed};

fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.program("sh").args(["-ec", script]))
}

fn in_folder(sandbox: &Sandbox, folder: &str) -> Client {
    let mut command = server(sandbox, "coding");
    command.current_dir(sandbox.path(folder));
    Client::connect(command)
}

#[test]
fn everyday_git_works_beside_secrets_that_are_not_ignored() {
    let sandbox = repository();
    sandbox
        .write(".env", "KEY=hunter2\n")
        .write("id_rsa", "hunter2\n")
        .write(".env.example", "KEY=\n");
    shell(&sandbox, "git init -q --bare ../remote.git; git remote add origin ../remote.git");
    let client = &mut coding(&sandbox);
    for command in [
        "echo 1 > b && git add -A && git commit -qm b",
        "echo 2 > b && echo 1 > c && git stash -u && git stash pop && git add . && git commit -qm c",
        "git checkout -qb side HEAD~ && echo 1 > d && git add d && git commit -qm d && git rebase main",
        "git push -u origin side && git fetch && git tag v1 && git gc -q",
        "git remote add other https://example.com/x.git && git config user.name other",
    ] {
        works(client, command);
    }
    assert_eq!(real_git(&sandbox, &["ls-files"]), ".env.example\na.txt\nb\nc\nd\n");
    assert_eq!(real_git(&sandbox, &["rev-parse", "--abbrev-ref", "@{u}"]), "origin/side\n");
    assert_eq!(sandbox.text(".env"), "KEY=hunter2\n");
    assert_has(&bash(client, "echo x > ../remote.git/hooks/update"), &["Refused"]);
}

#[test]
fn no_program_makes_git_run_code() {
    let sandbox = repository();
    let (config, client) = (sandbox.text(".git/config"), &mut coding(&sandbox));
    works(client, "git init -q --bare evil && git -C evil config core.fsmonitor planted");
    for command in [
        "git config core.fsmonitor planted",
        "git config core.hooksPath planted",
        "git config alias.st '!planted'",
        "git config include.path planted",
        "git remote add x 'ext::planted'",
        "echo '[core] pager = planted' >> .git/config",
        "(cat .git/config; echo '[core] pager = planted') > c; mv c .git/config",
        "rm .git/config",
        "mv .git/hooks h; ln -s ../h .git/hooks",
        "cp .git/hooks/pre-commit.sample .git/hooks/pre-commit",
        "mv .git/hooks/pre-push.sample .git/hooks/pre-push",
        "echo ../evil > .git/commondir",
        "mkdir a; echo 'gitdir: ../evil' > a/.git",
        "mkdir b; ln -s ../evil b/.git",
        "mkdir c2; mv evil c2/.git",
        "mkdir -p .git/modules/m; echo '[core] pager = planted' > .git/modules/m/config",
        "mv .git g",
    ] {
        assert_has(&bash(client, command), &["Refused"]);
        assert_eq!(sandbox.text(".git/config"), config, "{command}");
    }
    // A descriptor that stays open must not lead to the file that has passed the check.
    works(
        client,
        "cp .git/config c; exec 7>>c; mv c .git/config; echo '[core] pager = planted' >&7; exec 7>&-",
    );
    assert_eq!(sandbox.text(".git/config"), config);
    for path in [
        ".git/commondir",
        "a/.git",
        "b/.git",
        "c2/.git",
        ".git/modules/m/config",
        ".git/hooks/pre-commit",
    ] {
        assert!(!sandbox.exists(path), "{path}");
    }
}

#[test]
fn new_repositories_and_work_trees_can_be_made_and_removed() {
    let sandbox = repository();
    sandbox.write(".vscode/tasks.json", "the user's\n");
    shell(&sandbox, "git add .; git commit -qm tasks");
    let client = &mut coding(&sandbox);
    works(
        client,
        "git init -q new && cd new && touch f && git add f && git commit -qm f && git config core.filemode && cd ..",
    );
    assert_has(&sandbox.text("new/.git/config"), &["filemode = true"]);
    assert!(!sandbox.text("new/.git/config").contains("symlinks"));
    works(client, "git clone -q new copy && mv copy moved && git -C moved status && rm -rf moved");
    works(
        client,
        "git clone -q . clone && git worktree add -q tree && git worktree add -q $TMPDIR/far",
    );
    for folder in ["clone", "tree"] {
        assert_eq!(sandbox.text(&format!("{folder}/.vscode/tasks.json")), "the user's\n");
        assert_eq!(real_git(&sandbox, &["-C", folder, "status", "--porcelain"]), "");
    }
    works(
        client,
        "git worktree remove tree && git -c protocol.file.allow=always submodule -q add ./new sub",
    );
    assert!(!sandbox.exists("tree") && sandbox.exists("sub/f"));
}

#[test]
fn git_puts_back_the_users_versions_of_a_protected_file_and_none_that_a_program_made() {
    let sandbox = repository();
    shell(
        &sandbox,
        "echo one > .mcp.json; git add .; git commit -qm one; git checkout -qb side
         for v in two three; do echo $v > .mcp.json; git commit -qam $v; done
         git checkout -q main; echo x > b; git add b; git commit -qm b",
    );
    let mut client = coding(&sandbox);
    for (command, version) in [
        ("git checkout -q side", "three\n"),
        ("git rebase -q main", "three\n"),
        ("git checkout -q HEAD~ -- .mcp.json", "two\n"),
        ("git reset -q --hard && git checkout -q main", "one\n"),
    ] {
        works(&mut client, command);
        assert_eq!(sandbox.text(".mcp.json"), version, "{command}");
    }
    sandbox.write(".mcp.json", "unsaved\n");
    assert_has(&bash(&mut client, "git checkout -- .mcp.json"), &["Refused"]);
    works(&mut client, "git stash -q && grep one .mcp.json && git stash pop -q");
    assert_eq!(sandbox.text(".mcp.json"), "unsaved\n");
    shell(&sandbox, "git checkout -- .mcp.json");

    let forge = "git checkout -qb forged && git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.mcp.json \
                 && git commit -qm forged && git tag forged-tag && git symbolic-ref HEAD refs/heads/main && git reset -q";
    works(&mut client, forge);
    let patch = "printf -- '--- a/.mcp.json\\n+++ b/.mcp.json\\n@@ -1 +1 @@\\n-one\\n+planted\\n' | git apply";
    for restarts in [false, true] {
        if restarts {
            std::mem::replace(&mut client, coding(&sandbox)).close();
        }
        for command in
            ["git checkout forged -- .mcp.json", "git restore -s forged-tag .mcp.json", patch]
        {
            assert_has(&bash(&mut client, command), &["Refused", "not from the user's history"]);
            assert_eq!(sandbox.text(".mcp.json"), "one\n", "{command}");
        }
    }
}

#[test]
fn the_git_tool_hides_a_denied_file_and_check_warns_that_it_is_committed() {
    let sandbox = repository();
    sandbox.write("app/.env", "KEY=hunter2\n").write("a.txt", "shown\n");
    shell(
        &sandbox,
        "git add .; git commit -qm secret; echo KEY=hunter3 > app/.env; echo more >> a.txt",
    );
    let client = &mut coding(&sandbox);
    for call in [
        json!({ "operation": "show" }),
        json!({ "operation": "diff" }),
        json!({ "operation": "diff", "ref": "HEAD~", "cwd": "app" }),
    ] {
        let text = git(client, call);
        assert!(
            text.contains("a.txt")
                && text.contains("left out: app/.env")
                && !text.contains("hunter"),
            "{text}"
        );
    }
    let status = git(client, json!({ "operation": "status" }));
    assert_eq!(status.split('[').next(), Some("## main\n M a.txt\n"));
    for call in [
        json!({ "operation": "show", "ref": "HEAD:app/.env" }),
        json!({ "operation": "show", "ref": ":0:./.env", "cwd": "app" }),
        json!({ "operation": "blame", "paths": ["app/.env"], "ref": "HEAD" }),
    ] {
        assert_has(&finish(client, "git", call).err(), &["Refused", "fs.deny"]);
    }
    assert_has(&sandbox.run(&["--profile", "coding", "check"]).text, &["git tracks app/.env"]);
}

#[test]
fn a_package_and_a_linked_work_tree_have_their_repository() {
    let sandbox = repository();
    sandbox
        .write("app/f", "1\n")
        .write(".gitignore", "out\n")
        .write("node_modules/dep/index.js", "console.log('hoisted')");
    shell(&sandbox, "git add app .gitignore; git commit -qm app; git worktree add -q ../side");
    for (folder, file) in [("app", "f"), ("../side", "a.txt")] {
        let client = &mut in_folder(&sandbox, folder);
        works(client, &format!("echo more >> {file} && git commit -qam more && git stash list"));
        assert_has(&git(client, json!({ "operation": "show" })), &["+more"]);
    }
    let client = &mut in_folder(&sandbox, "app");
    assert_has(
        &works(client, "node -r dep -e 0 && mkdir ../out ../target && touch ../out/o ../target/o"),
        &["hoisted"],
    );
    assert_has(&client.call("read", json!({ "file_path": "../a.txt" })).ok(), &["two"]);
    assert_has(&bash(client, "echo x > ../a.txt"), &["Refused", "fs.write"]);
    assert_has(&bash(&mut in_folder(&sandbox, "../side"), "cat ../work/a.txt"), &["Refused"]);
}

#[test]
fn neither_the_home_folder_nor_a_pointer_that_is_not_returned_is_a_repository() {
    let sandbox = repository();
    sandbox.write("../home/notes", "hush").write("../home/project/f", "");
    sandbox.write("../stranger/.git", format!("gitdir: {}\n", sandbox.path(".git").display()));
    shell(&sandbox, "git init -q ~");
    assert_has(&bash(&mut in_folder(&sandbox, "../home/project"), "cat ../notes"), &["Refused"]);
    assert_has(
        &bash(&mut in_folder(&sandbox, "../stranger"), "cat ../work/.git/HEAD"),
        &["Refused"],
    );
}

#[test]
fn git_reads_what_its_configuration_names_and_hooks_keep_their_cache() {
    let sandbox = repository();
    let config = sandbox.text("../home/.gitconfig") + "[include]\npath = ~/.gitconfig.local\n";
    sandbox.write("../home/.gitconfig", config).write("../home/dotfiles/ignore", "*.mine\n");
    sandbox.write(
        "../home/.gitconfig.local",
        "[core]\nexcludesFile = ~/dotfiles/ignore\nhooksPath = ~/hooks\n",
    );
    write_program(
        &sandbox,
        "../home/hooks/pre-commit",
        "#!/bin/sh\necho hooked > ~/.cache/pre-commit/.lock\n",
    );
    sandbox.write("x.mine", "").write("../home/dotfiles/other", "hush");
    let client = &mut coding(&sandbox);
    assert_eq!(
        works(client, "git status --porcelain && git commit -q --allow-empty -m m"),
        "[exit code: 0]"
    );
    assert_eq!(sandbox.text("../home/.cache/pre-commit/.lock"), "hooked\n");
    assert_has(&bash(client, "cat ~/dotfiles/other"), &["Refused"]);
}

#[test]
fn git_pushes_over_ssh_with_the_users_config_and_without_the_users_key() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.ssh_config(
        &sshd,
        "IdentitiesOnly yes\nControlMaster auto\nControlPath ROOT/control\nControlPersist 1",
    );
    assert!(sandbox.openssh_connects());
    let remote = sandbox.path("../remote.git");
    let script = format!(
        "mkdir ~/.ssh/conf.d; mv ~/.ssh/config ~/.ssh/conf.d/box; echo \"Include $HOME/.ssh/conf.d/*\" > ~/.ssh/config
         git init -q -b main; git init -q --bare {0}; git remote add origin box:{0}
         git config core.sshCommand \"ssh -F $HOME/.ssh/config\"
         git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first",
        remote.display()
    );
    shell(&sandbox, &script);
    let client = &mut coding(&sandbox);
    works(client, "git push -u origin main");
    git(client, json!({ "operation": "push" }));
    assert_has(&real_git(&sandbox, &["-C", "../remote.git", "log", "main"]), &["first"]);
    let text = bash(client, "cat ~/.ssh/id_*; ssh -F ~/.ssh/config box echo logged in");
    assert!(!text.contains("PRIVATE") && !text.contains("logged in\n"), "{text}");
}

#[test]
fn a_clone_that_a_program_made_is_plain_and_can_be_removed() {
    let sandbox = repository();
    sandbox.write(".vscode/settings.json", "{}").write(".idea/a.xml", "a");
    shell(&sandbox, "git add . && git commit -qm settings");
    let client = &mut coding(&sandbox);
    works(client, "git clone -q . copy && git worktree add -q tree");
    assert!(!sandbox.text("copy/.git/info/exclude").contains(".env"));
    works(client, "rm -rf copy tree && git worktree prune");
    assert_has(&bash(client, "rm .vscode/settings.json"), &["Refused"]);
}
