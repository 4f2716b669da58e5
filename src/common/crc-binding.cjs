// The native library of aws-crt. The build copies these two binaries, so users do not install that package's other 30 MB.
module.exports = function loadBinding() {
  return process.arch === 'arm64'
    ? require('aws-crt/dist/bin/linux-arm64-glibc/aws-crt-nodejs.node')
    : require('aws-crt/dist/bin/linux-x64-glibc/aws-crt-nodejs.node');
};
