// The sandbox's machine, and not the person's.

const homedir = () => process.env.HOME ?? "/";

module.exports = {
  EOL: "\n",
  devNull: "/dev/null",
  homedir,
  tmpdir: () => process.env.TMPDIR ?? "/tmp",
  userInfo: () => ({ username: "user", uid: 1000, gid: 1000, homedir: homedir(), shell: "/bin/bash" }),
  hostname: () => "neo",
  platform: () => process.platform,
  arch: () => process.arch,
  type: () => "Linux",
  release: () => "0.0.0",
  endianness: () => "LE",
  uptime: process.uptime,
  availableParallelism: () => 1,
  cpus: () => [{ model: "wasm32", speed: 0 }],
  networkInterfaces: () => ({}),
};
