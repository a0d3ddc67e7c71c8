"use strict";
// The page's strings in each interface language, and an example for each pipeline language.
const MESSAGES = {
  en: {
    title: "Named entities",
    docs: "API",
    otherLanguage: "中文",
    text: "Text",
    placeholder: "Paste text here, then press Ctrl+Enter",
    apiKey: "API key",
    submit: "Find entities",
    example: "Example",
    threshold: "Minimum confidence",
    labels: "Labels",
    pending: "Tagging…",
    count: (visible, total) => `Entities shown: ${visible} of ${total}`,
    errors: {
      401: "The API key is missing or wrong.",
      413: "The text is too long.",
      422: "The text is too long, or has invalid characters.",
      503: "The server is busy. Try again shortly.",
      network: "The server cannot be reached.",
      other: "The request failed.",
    },
  },
  zh: {
    title: "命名实体识别",
    docs: "接口文档",
    otherLanguage: "English",
    text: "文本",
    placeholder: "在此粘贴文本，按 Ctrl+Enter 识别",
    apiKey: "API 密钥",
    submit: "识别实体",
    example: "示例",
    threshold: "最低置信度",
    labels: "标签",
    pending: "正在识别…",
    count: (visible, total) => `共 ${total} 个实体，显示 ${visible} 个`,
    errors: {
      401: "API 密钥缺失或错误。",
      413: "文本过长。",
      422: "文本过长，或含有无效字符。",
      503: "服务器繁忙，请稍后重试。",
      network: "无法连接服务器。",
      other: "请求失败。",
    },
  },
};

const EXAMPLES = {
  zh: "林晓雯，女，汉族，中国国籍，浙江杭州人，毕业于复旦大学会计学专业，硕士研究生，高级会计师。曾任上海远帆科技有限公司财务总监，现任本公司副总经理。",
  en: "Ada Lovelace met Charles Babbage in London, long before IBM opened an office in New York.",
};
