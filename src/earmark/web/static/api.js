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
  throw new Error(reason.charAt(0).toUpperCase() + reason.slice(1));
}

export const call = async (name, args = {}, signal) => (await post(name, args, signal)).json();

/** Like `call`, but each call cancels the one before, so that a slow answer cannot overwrite a newer one. */
export function newestOnly() {
  let controller;
  return (name, args) => {
    controller?.abort();
    controller = new AbortController();
    return call(name, args, controller.signal);
  };
}

export async function download(thread_id) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await post("export", { thread_id })).blob());
  link.download = thread_id ? "earmark-thread.json" : "earmark-memory.json";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}
