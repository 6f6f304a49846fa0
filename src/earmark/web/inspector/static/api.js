// Calls to the server. The address is relative, so it carries the page's token.

async function post(name, args, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(args), signal }).catch(
    (error) => {
      if (error.name === "AbortError") throw error;
      throw new Error("The inspector has stopped: run earmark ui again, and open its new address.");
    },
  );
  if (response.ok) return response;
  const reason = await response.text();
  throw Object.assign(new Error(reason.charAt(0).toUpperCase() + reason.slice(1)), { status: response.status });
}

export const call = async (name, args = {}, signal) => (await post(name, args, signal)).json();

/** Like `call`, but each call cancels the one before, so that a slow answer cannot overwrite a newer one. */
export function newestOnly() {
  let controller;
  async function load(name, args) {
    controller?.abort();
    const own = (controller = new AbortController());
    load.busy = true;
    try {
      const answer = await call(name, args, own.signal);
      own.signal.throwIfAborted();
      return answer;
    } finally {
      if (own === controller) load.busy = false;
    }
  }
  load.cancel = () => controller?.abort();
  return load;
}

export async function download(args, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await post("export", args)).blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}
